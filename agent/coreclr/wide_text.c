#include "coreclr/wide_text.h"

#include <string.h>

static uint32_t take_code_point(const utf16 **text)
{
    uint32_t unit = *(*text)++;
    if ((unit & 0xf800) != 0xd800)
        return unit;
    if (unit >= 0xdc00 || (**text & 0xfc00) != 0xdc00)
        return 0xfffd;
    return 0x10000 + ((unit & 0x3ff) << 10) + (*(*text)++ & 0x3ff);
}

void append_as_utf8(char text[RUNTIME_TEXT_MAX], const utf16 *wide)
{
    static const uint8_t first_bytes[] = {0, 0xc0, 0xe0, 0xf0};
    size_t size = strlen(text);
    while (*wide) {
        uint32_t point = take_code_point(&wide);
        unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (size + more + 1 >= RUNTIME_TEXT_MAX)
            break;
        text[size++] = (char)(first_bytes[more] | point >> 6 * more);
        while (more--)
            text[size++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    text[size] = '\0';
}
