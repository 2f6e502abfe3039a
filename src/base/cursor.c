#include "base/cursor.h"

#include "base/memory.h"

__attribute__((noinline)) static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    /* Nearly all numbers have up to 28 bits. */
    size_t usual_size = cursor->bytes ? min_u64(cursor_remaining(cursor), 4) : 0;
    uint32_t value = 0;
    for (size_t i = 0; i < usual_size; i++) {
        uint8_t byte = cursor->bytes[cursor->position + i];
        value |= (uint32_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            cursor->position += i + 1;
            return value;
        }
    }
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t remaining = cursor_remaining(cursor);
    size_t length =
        remaining ? strnlen((const char *)cursor->bytes + cursor->position, remaining) : 0;
    const char *text = cursor_bytes(cursor, length + 1);
    return text ? text : "";
}
