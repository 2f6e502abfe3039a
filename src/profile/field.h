/* Finds the value of a field in the payload of a sample. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/event.h"

enum {
    FIELDS_MAX = 4096, /* of one type */
    FIELD_END_MAX = 64 << 20,
};

static inline struct cursor payload_of_sample(const struct event_type *type,
                                              const struct sample *sample)
{
    struct cursor payload = cursor_over(sample->payload, sample->payload_size);
    payload.big_endian = type->big_endian;
    return payload;
}

/*
 * The field's bytes; failed and empty if they lie outside the payload. A string or an array that
 * is in place and has no size runs to the end of the payload.
 */
static inline struct cursor field_bytes(const struct field *field, struct cursor payload)
{
    struct cursor at_field = cursor_at(&payload, field->offset);
    if (field->place == FIELD_IN_PLACE)
        return cursor_slice(&at_field, field->size ? field->size : cursor_remaining(&at_field));
    uint32_t locator = cursor_u32(&at_field);
    uint64_t base = field->place == FIELD_AFTER_FIELD ? at_field.position : 0;
    struct cursor at_value = cursor_at(&at_field, base + (locator & 0xffff));
    return cursor_slice(&at_value, locator >> 16);
}

/* NULL if the type has none of that name and kind. */
const struct field *type_find_field(const struct event_type *type, const char *name,
                                    enum field_kind kind);

/* These take the field's bytes. */

/* An integer or the next item of an array, extended by its sign if it has one. */
static inline uint64_t field_next_integer(const struct field *field, struct cursor *bytes)
{
    return field->is_signed ? (uint64_t)cursor_signed(bytes, field->element_size)
                            : cursor_unsigned(bytes, field->element_size);
}

size_t field_item_count(const struct field *field, struct cursor bytes);
/* The caller frees the text. */
char *field_copy_text(struct cursor bytes);
/* "42", "0xffff81", "1,2,3" or the text itself. Nothing if the bytes are missing. */
void describe_field(struct buffer *text, const struct field *field, struct cursor bytes);

/* The value of an integer. 0 if the field is NULL, or lies outside the payload. */
static inline uint64_t field_integer(const struct field *field, struct cursor payload)
{
    if (!field)
        return 0;
    struct cursor bytes = field_bytes(field, payload);
    return field_next_integer(field, &bytes);
}

/* Whether it is in the kernel's header of every tracepoint, which says nothing new. */
bool field_is_common(const struct field *field);

/* The only field of a tracepoint that was read from `perf script`: the text that perf printed. */
#define TRACE_TEXT_FIELD "trace"

bool type_has_printed_fields(const struct event_type *type);
/*
 * Splits the next NAME=VALUE off such a text, in place. A value runs up to the next name, so it may
 * hold blanks. False at the end, and if the text does not start with a name.
 */
bool next_printed_field(char **text, const char **name, const char **value);
