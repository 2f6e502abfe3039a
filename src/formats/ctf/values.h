/* The values of a CTF stream, under the type names of metadata.c: little-endian, and not padded. */
#pragma once

#include "base/text.h"

#include <string.h>

static inline void ctf_add_u32(struct buffer *bytes, uint32_t value)
{
    memcpy(buffer_extend(bytes, sizeof value), &value, sizeof value);
}

static inline void ctf_add_u64(struct buffer *bytes, uint64_t value)
{
    memcpy(buffer_extend(bytes, sizeof value), &value, sizeof value);
}

static inline void ctf_add_string(struct buffer *bytes, const char *text)
{
    buffer_add_printable(bytes, text);
    buffer_add_byte(bytes, 0);
}
