#include "profile/field.h"

struct cursor field_bytes(const struct field *field, struct cursor payload)
{
    struct cursor at_field = cursor_at(&payload, field->offset);
    if (field->place == FIELD_IN_PLACE)
        return cursor_slice(&at_field, field->size);
    uint32_t locator = cursor_u32(&at_field);
    uint64_t base = field->place == FIELD_AFTER_FIELD ? at_field.position : 0;
    struct cursor at_value = cursor_at(&at_field, base + (locator & 0xffff));
    return cursor_slice(&at_value, locator >> 16);
}
