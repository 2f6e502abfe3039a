/*
 * The checked reader that all outside bytes pass through.
 *
 * A read past the end gives zero and marks the cursor as failed, as do all reads after it. So a
 * parser reads a whole record and tests `failed` once; cursor_offset() then names the place.
 * The cursor borrows its bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *bytes;
    size_t size, position;
    uint64_t origin; /* the file offset or address of bytes[0] */
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes, .size = size};
}

static inline size_t cursor_remaining(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

static inline uint64_t cursor_offset(const struct cursor *cursor)
{
    return cursor->origin + cursor->position;
}

/* Steps over `size` bytes and returns them, or NULL if there are fewer. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->bytes || size > cursor->size - cursor->position) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += size;
    return cursor->bytes + cursor->position - size;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hosts are little-endian");
    uint64_t value = 0;
    const void *bytes = cursor_bytes(cursor, size - 1 < sizeof value ? size : UINT64_MAX);
    if (!bytes)
        return 0;
    /* The copy of a size that the compiler knows is one instruction. */
    if (size == 8)
        memcpy(&value, bytes, 8);
    else if (size == 4)
        memcpy(&value, bytes, 4);
    else if (size == 2)
        memcpy(&value, bytes, 2);
    else if (size == 1)
        memcpy(&value, bytes, 1);
    else
        memcpy(&value, bytes, size);
    return cursor->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    uint64_t value = cursor_unsigned(cursor, size);
    return value ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

uint64_t cursor_long_uleb(struct cursor *cursor);

/* LEB128, which is also the varint of protocol buffers. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    /* Nearly all numbers have up to 28 bits. */
    size_t remaining = cursor->bytes ? cursor_remaining(cursor) : 0;
    uint32_t value = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        if (i == remaining)
            break;
        uint8_t byte = cursor->bytes[cursor->position + i];
        value |= (uint32_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            cursor->position += i + 1;
            return value;
        }
    }
    return cursor_long_uleb(cursor);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    size_t start = cursor->position;
    uint64_t value = cursor_uleb(cursor);
    size_t sign_bit = 7 * (cursor->position - start) - 1;
    uint64_t sign = UINT64_C(1) << (sign_bit < 63 ? sign_bit : 63);
    return (int64_t)((value ^ sign) - sign);
}

/* A string that ends with a NUL inside the cursor; "" on failure. */
const char *cursor_string(struct cursor *cursor);

/* Steps over `size` bytes and returns a cursor over them, failed if there are fewer. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = {.origin = cursor_offset(cursor), .big_endian = cursor->big_endian};
    slice.bytes = cursor_bytes(cursor, size);
    slice.size = slice.bytes ? size : 0;
    slice.failed = !slice.bytes;
    return slice;
}

/* A copy of the cursor that stands at `position`, failed if that is outside. */
static inline struct cursor cursor_at(const struct cursor *cursor, uint64_t position)
{
    struct cursor moved = *cursor;
    if (position <= moved.size)
        moved.position = position;
    else
        moved.failed = true;
    return moved;
}

/* The bytes from a file offset or an address on, and at most `limit` of them. */
static inline struct cursor cursor_from(const struct cursor *cursor, uint64_t offset,
                                        uint64_t limit)
{
    struct cursor rest = cursor_at(cursor, offset - cursor->origin);
    return cursor_slice(&rest, cursor_remaining(&rest) < limit ? cursor_remaining(&rest) : limit);
}

/* The unsigned number at `position`, or 0 if that is outside. The cursor stays as it is. */
static inline uint64_t cursor_number_at(const struct cursor *cursor, uint64_t position, size_t size)
{
    struct cursor moved = cursor_at(cursor, position);
    return cursor_unsigned(&moved, size);
}
