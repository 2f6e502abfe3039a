#include "formats/pprof/wire.h"

enum {
    TYPE_BITS = 3
};

bool wire_next_head(struct cursor *message, struct wire_field *field)
{
    if (!cursor_remaining(message))
        return false;
    uint64_t tag = cursor_uleb(message);
    *field = (struct wire_field){.number = tag >> TYPE_BITS, .type = tag & ((1 << TYPE_BITS) - 1)};
    if (field->type == WIRE_VARINT || field->type == WIRE_BYTES)
        field->value = cursor_uleb(message);
    else if (field->type == WIRE_FIXED_64)
        field->value = cursor_u64(message);
    else if (field->type == WIRE_FIXED_32)
        field->value = cursor_u32(message);
    else
        message->failed = true;
    message->failed |= !field->number;
    return !message->failed;
}

__attribute__((flatten)) bool wire_next(struct cursor *message, struct wire_field *field)
{
    if (!wire_next_head(message, field))
        return false;
    if (field->type == WIRE_BYTES)
        field->bytes = cursor_slice(message, field->value);
    return !message->failed;
}

bool wire_repeated(struct wire_field field, number_list *numbers)
{
    if (field.type != WIRE_BYTES)
        vector_push(numbers, field.value);
    vector_reserve(numbers, numbers->count + field.bytes.size);
    uint64_t *next = numbers->items + numbers->count;
    while (cursor_remaining(&field.bytes))
        *next++ = cursor_uleb(&field.bytes);
    numbers->count = (size_t)(next - numbers->items);
    return !field.bytes.failed;
}

__attribute__((flatten)) bool wire_numbers_of(struct cursor message, struct wire_numbers *numbers)
{
    *numbers = (struct wire_numbers){0};
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.type != WIRE_BYTES && field.number < WIRE_NUMBERS)
            numbers->of[field.number] = field.value;
    return !message.failed;
}

void wire_add_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_add_uleb(message, field << TYPE_BITS | WIRE_VARINT);
    buffer_add_uleb(message, value);
}

void wire_move_bytes(struct buffer *message, unsigned field, struct buffer *bytes)
{
    buffer_add_uleb(message, field << TYPE_BITS | WIRE_BYTES);
    buffer_add_uleb(message, bytes->size);
    buffer_add(message, bytes->bytes, bytes->size);
    bytes->size = 0;
}
