/* Bytes or text being put together. A zeroed buffer is empty. */
#pragma once

#include "base/vector.h"

#include <string.h>

struct buffer {
    char *bytes;
    size_t size, capacity;
};

void buffer_free(struct buffer *buffer);

/* Adds `size` bytes, not initialized, and returns them. */
static inline void *buffer_extend(struct buffer *buffer, size_t size)
{
    /* One byte always stays spare, for the NUL of buffer_text(). */
    buffer->bytes = vector_grown(buffer->bytes, 1, buffer->size + size + 1, &buffer->capacity);
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

static inline void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    *(uint8_t *)buffer_extend(buffer, 1) = byte;
}

void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
void buffer_add_utf8(struct buffer *buffer, uint32_t code_point);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents with a NUL after them. Holds until the buffer next changes. */
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));

enum {
    ULEB_SIZE_MAX = 10
};

/* For room that buffer_extend() has given. Returns where the number ends. */
static inline uint8_t *put_uleb(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    return next;
}
