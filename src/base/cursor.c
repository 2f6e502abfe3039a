#include "base/cursor.h"

uint64_t cursor_long_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t remaining = cursor_remaining(cursor);
    size_t length =
        remaining ? strnlen((const char *)cursor->bytes + cursor->position, remaining) : 0;
    const char *text = cursor_bytes(cursor, length + 1);
    return text ? text : "";
}
