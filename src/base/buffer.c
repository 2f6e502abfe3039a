#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
    uint8_t *start = buffer_extend(buffer, ULEB_SIZE_MAX);
    buffer->size -= ULEB_SIZE_MAX - (size_t)(put_uleb(start, value) - start);
}

void buffer_add_utf8(struct buffer *buffer, uint32_t code_point)
{
    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point < 0xe000))
        code_point = 0xfffd;
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_add_byte(buffer, (uint8_t)(lead[following] | code_point >> (6 * following)));
    while (following-- > 0)
        buffer_add_byte(buffer, 0x80 | ((code_point >> (6 * following)) & 0x3f));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    /* Most texts are short, and so are formatted only once. */
    char first_try[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(first_try, sizeof first_try, format, arguments);
    va_end(arguments);
    if (length < (int)sizeof first_try) {
        if (length > 0)
            memcpy(buffer_extend(buffer, (size_t)length), first_try, (size_t)length + 1);
        return;
    }
    va_start(arguments, format);
    vsnprintf(buffer_extend(buffer, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
}

char *buffer_text(struct buffer *buffer)
{
    *(char *)buffer_extend(buffer, 0) = '\0';
    return buffer->bytes;
}
