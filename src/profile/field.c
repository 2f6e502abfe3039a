#include "profile/field.h"

#include "base/system.h"

#include <ctype.h>
#include <inttypes.h>

const struct field *type_find_field(const struct event_type *type, const char *name,
                                    enum field_kind kind)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        if (type->fields[i].kind == kind && strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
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

bool type_has_printed_fields(const struct event_type *type)
{
    return type->field_count == 1 && strcmp(type->fields->name, TRACE_TEXT_FIELD) == 0;
}

/* 0 unless the text starts with "NAME=". */
static size_t printed_name_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return text[size] == '=' ? size : 0;
}

bool next_printed_field(char **text, const char **name, const char **value)
{
    static const char arrow[] = " ==>"; /* parts the two tasks of a sched_switch */
    size_t size = printed_name_size(*text);
    if (!size)
        return false;
    char *end = *text + size;
    *end++ = '\0';
    *name = *text;
    *value = end;
    while (*end && (*end != ' ' || !printed_name_size(end + 1)))
        end++;
    *text = *end ? end + 1 : end;
    if ((size_t)(end - *value) >= strlen(arrow) && starts_with(end - strlen(arrow), arrow))
        end -= strlen(arrow);
    *end = '\0';
    return true;
}
