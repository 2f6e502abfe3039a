#include "profile/templates.h"

#include "base/system.h"

#include <ctype.h>
#include <string.h>

/* The ">" that closes the template arguments at `start`, or NULL if they are something else. */
static const char *end_of_arguments(const char *name, const char *start)
{
    static const size_t keyword = sizeof "operator" - 1;
    if (start == name || !(isalnum((uint8_t)start[-1]) || start[-1] == '_') ||
        (start >= name + keyword && starts_with(start - keyword, "operator")))
        return NULL;
    size_t depth = 0;
    for (const char *next = start; *next; next++) {
        depth += *next == '<';
        if (*next == '>' && next[-1] != '-' && --depth == 0)
            return next;
    }
    return start + strlen(start) - 1;
}

void add_without_arguments(struct buffer *text, const char *name, const char *stand_in)
{
    for (const char *next = name; *next; next++) {
        const char *end = *next == '<' ? end_of_arguments(name, next) : NULL;
        if (end) {
            buffer_add_string(text, stand_in);
            next = end;
        } else {
            buffer_add_byte(text, (uint8_t)*next);
        }
    }
}
