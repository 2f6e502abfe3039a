/* Bytes or text being put together. A zeroed buffer is empty. */
#pragma once

#include "base/memory.h"

struct buffer {
    char *bytes;
    size_t size, capacity;
};

void buffer_free(struct buffer *buffer);

/* Adds `size` bytes, not initialized, and returns them. */
void *buffer_extend(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
void buffer_add_utf8(struct buffer *buffer, uint32_t code_point);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents with a NUL after them. Holds until the buffer next changes. */
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
