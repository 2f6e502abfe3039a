#include "runtimes/node/names.h"

#include "base/system.h"

#include <ctype.h>

#define FILE_SCHEME "file://"

static void add_path(struct buffer *path, const char *url)
{
    if (!starts_with(url, FILE_SCHEME)) {
        buffer_add_string(path, url);
        return;
    }
    for (const char *next = url + strlen(FILE_SCHEME); *next; next++) {
        bool is_escape = *next == '%' && isxdigit((uint8_t)next[1]) && isxdigit((uint8_t)next[2]);
        uint8_t byte = is_escape ? (uint8_t)strtoul((char[]){next[1], next[2], '\0'}, NULL, 16) : 0;
        buffer_add_byte(path, byte ?: (uint8_t)*next);
        next += byte ? 2 : 0;
    }
}

void node_name_function(struct jit_name *name, const char *function, const char *url, uint32_t line,
                        uint32_t column)
{
    name->line = line;
    if (column)
        buffer_printf(&name->variant, ":%u", column);
    add_path(&name->file, url);
    if (*function)
        buffer_add_string(&name->name, function);
    else if (line)
        buffer_printf(&name->name, "anonymous@%s:%u", base_name(buffer_text(&name->file)), line);
    else
        buffer_add_string(&name->name, "anonymous");
}
