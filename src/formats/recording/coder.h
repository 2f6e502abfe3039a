/*
 * Lets one function describe a record for both writing and reading.
 *
 * When writing, each of these appends the value that it is given, and returns it. When reading, it
 * ignores that and returns the next value of the record.
 */
#pragma once

#include "formats/recording/records.h"

/* Either the first two are set, or the last two. */
struct coder {
    struct buffer *out;
    const struct profile *source; /* only for definitions */
    struct cursor *in;
    struct decoder *decoder;
};

static inline uint64_t code_number(const struct coder *coder, uint64_t value)
{
    if (coder->in)
        return cursor_uleb(coder->in);
    buffer_add_uleb(coder->out, value);
    return value;
}

static inline uint32_t code_up_to(const struct coder *coder, uint32_t value, uint32_t largest)
{
    uint64_t number = code_number(coder, value);
    if (!coder->in)
        return value;
    coder->in->failed |= number > largest;
    return coder->in->failed ? 0 : (uint32_t)number;
}

static inline uint32_t code_u32(const struct coder *coder, uint32_t value)
{
    return code_up_to(coder, value, UINT32_MAX);
}

static inline int32_t code_i32(const struct coder *coder, int32_t value)
{
    return (int32_t)zigzag_decode(code_u32(coder, (uint32_t)zigzag_encode(value)));
}

/* The profile's id for an id of the file. */
static inline uint32_t translate(const struct coder *coder, enum definition_tag table, uint64_t id)
{
    if (!coder->in)
        return (uint32_t)id;
    const struct decoder *decoder = coder->decoder;
    coder->in->failed |= id >= decoder->unchanged[table] + decoder->ids[table].count;
    if (coder->in->failed)
        return 0;
    return id < decoder->unchanged[table]
               ? (uint32_t)id
               : decoder->ids[table].items[id - decoder->unchanged[table]];
}

static inline uint32_t code_id(const struct coder *coder, enum definition_tag table, uint32_t id)
{
    return translate(coder, table, code_number(coder, id));
}

static inline const void *code_bytes(const struct coder *coder, const void *bytes, size_t size)
{
    if (coder->in)
        return cursor_bytes(coder->in, size);
    buffer_add(coder->out, bytes, size);
    return bytes;
}

static inline const char *code_text(const struct coder *coder, const char *text)
{
    return coder->in ? cursor_string(coder->in) : code_bytes(coder, text, strlen(text) + 1);
}

/* Bytes that are prefixed by their length, so that later versions can add fields to them. */
struct sized_part {
    size_t start;
    struct cursor outer;
};

static inline void begin_part(const struct coder *coder, struct sized_part *part)
{
    if (coder->in) {
        part->outer = *coder->in;
        *coder->in = cursor_slice(&part->outer, cursor_uleb(&part->outer));
    } else {
        buffer_add_byte(coder->out, 0);
        part->start = coder->out->size;
    }
}

static inline void end_part(const struct coder *coder, struct sized_part *part)
{
    if (coder->in) {
        part->outer.failed |= coder->in->failed;
        *coder->in = part->outer;
        return;
    }
    size_t length = coder->out->size - part->start;
    size_t extra = 0; /* bytes that the length takes, beyond the one kept for it */
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        buffer_extend(coder->out, extra);
        memmove(coder->out->bytes + part->start + extra, coder->out->bytes + part->start, length);
    }
    put_uleb((uint8_t *)coder->out->bytes + part->start - 1, length);
}
