/* Text in a buffer of fixed size, for code that must not allocate. What does not fit is dropped. */
#pragma once

#include <string.h>

struct bounded_text {
    char *bytes;
    size_t size, room; /* the room may be 0 */
};

static inline void bounded_add_bytes(struct bounded_text *text, const char *bytes, size_t size)
{
    for (; size && text->size + 1 < text->room; size--)
        text->bytes[text->size++] = *bytes++;
    if (text->room)
        text->bytes[text->size] = '\0';
}

static inline void bounded_add(struct bounded_text *text, const char *word)
{
    bounded_add_bytes(text, word, strlen(word));
}
