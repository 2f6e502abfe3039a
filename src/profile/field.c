#include "profile/field.h"

#include "base/system.h"

#include <inttypes.h>

struct cursor payload_of_sample(const struct event_type *type, const struct sample *sample)
{
    struct cursor payload = cursor_over(sample->payload, sample->payload_size);
    payload.big_endian = type->big_endian;
    return payload;
}

struct cursor field_bytes(const struct field *field, struct cursor payload)
{
    struct cursor at_field = cursor_at(&payload, field->offset);
    if (field->place == FIELD_IN_PLACE)
        return cursor_slice(&at_field, field->size ? field->size : cursor_remaining(&at_field));
    uint32_t locator = cursor_u32(&at_field);
    uint64_t base = field->place == FIELD_AFTER_FIELD ? at_field.position : 0;
    struct cursor at_value = cursor_at(&at_field, base + (locator & 0xffff));
    return cursor_slice(&at_value, locator >> 16);
}

uint64_t field_next_integer(const struct field *field, struct cursor *bytes)
{
    return field->is_signed ? (uint64_t)cursor_signed(bytes, field->element_size)
                            : cursor_unsigned(bytes, field->element_size);
}

size_t field_item_count(const struct field *field, struct cursor bytes)
{
    return field->element_size ? cursor_remaining(&bytes) / field->element_size : 0;
}

char *field_copy_text(struct cursor bytes)
{
    size_t size = cursor_remaining(&bytes);
    char *text = allocate(size + 1, 1);
    if (size)
        memcpy(text, cursor_bytes(&bytes, size), size);
    return text;
}

void describe_field(struct buffer *text, const struct field *field, struct cursor bytes)
{
    if (field->kind == FIELD_STRING) {
        AUTO_FREE char *string = field_copy_text(bytes);
        buffer_add_string(text, string);
        return;
    }
    for (size_t i = 0, count = field_item_count(field, bytes); i < count; i++) {
        buffer_add_string(text, i ? "," : "");
        if (field->is_signed && !field->is_address)
            buffer_printf(text, "%" PRId64, cursor_signed(&bytes, field->element_size));
        else
            buffer_printf(text, field->is_address ? "0x%" PRIx64 : "%" PRIu64,
                          cursor_unsigned(&bytes, field->element_size));
    }
}

bool field_is_common(const struct field *field)
{
    return starts_with(field->name, "common_");
}
