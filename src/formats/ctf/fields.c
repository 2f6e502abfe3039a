#include "formats/ctf/fields.h"

#include "formats/ctf/values.h"
#include "profile/field.h"

#include <ctype.h>
#include <inttypes.h>

void field_names_free(struct field_names *names)
{
    string_pool_free(&names->shown);
    string_pool_free(&names->declared);
    map_free(&names->duplicates);
}

static bool is_reserved(const char *name)
{
    /* The language's own words, those that Trace Compass adds, and the types of metadata.c. */
    static const char *const words[] = {
        "align",   "callsite", "char",    "clock",          "const",    "double",    "enum",
        "env",     "event",    "float",   "floating_point", "int",      "integer",   "long",
        "short",   "signed",   "stream",  "string",         "struct",   "trace",     "typealias",
        "typedef", "unsigned", "variant", "void",           "_Bool",    "_Complex",  "_Imaginary",
        "NaN",     "int32_t",  "int64_t", "uint32_t",       "uint64_t", "address_t", "timestamp_t",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(name, words[i]) == 0)
            return true;
    return false;
}

/* Readers drop one underscore in front, so "_id" and "id" are the same to them. */
static const char *as_shown(struct field_names *names, const char *name, bool *is_new)
{
    size_t known = names->shown.strings.count;
    const char *shown = string_pool_intern(&names->shown, name + (*name == '_'));
    *is_new = names->shown.strings.count > known;
    return shown;
}

const char *field_names_take(struct field_names *names, const char *wanted)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    if (is_reserved(wanted) || isdigit((uint8_t)*wanted))
        buffer_add_byte(&name, '_');
    for (; *wanted; wanted++)
        buffer_add_byte(&name, isascii(*wanted) && isalnum(*wanted) ? (uint8_t)*wanted : '_');
    if (is_reserved(buffer_text(&name)) || !name.size || strcmp(name.bytes, "_") == 0)
        buffer_add_string(&name, "_field");
    bool is_new;
    size_t length = name.size;
    const char *first = as_shown(names, buffer_text(&name), &is_new);
    while (!is_new) {
        name.size = length;
        buffer_printf(&name, "_dupl_%" PRIu64,
                      ++map_insert(&names->duplicates, (uintptr_t)first)->number);
        as_shown(names, buffer_text(&name), &is_new);
    }
    return string_pool_intern(&names->declared, name.bytes);
}

static bool is_hexadecimal(const struct field *field)
{
    return field->is_address && !field->is_signed;
}

static bool is_wide(const struct field *field)
{
    return is_hexadecimal(field) || field->element_size > sizeof(uint32_t);
}

static const char *type_of(const struct field *field)
{
    if (field->kind == FIELD_STRING)
        return "string";
    if (is_hexadecimal(field))
        return "address_t";
    if (field->is_signed)
        return is_wide(field) ? "int64_t" : "int32_t";
    return is_wide(field) ? "uint64_t" : "uint32_t";
}

/* The number of items of an array that has the same in every sample, or 0. */
static uint32_t fixed_length(const struct field *field)
{
    bool is_fixed = field->place == FIELD_IN_PLACE && field->size <= UINT16_MAX;
    return is_fixed && field->element_size ? field->size / field->element_size : 0;
}

static void declare_field(struct buffer *text, struct field_names *names, const struct field *field,
                          const char *name)
{
    if (field->kind != FIELD_ARRAY) {
        buffer_printf(text, "\t\t%s %s;\n", type_of(field), name);
    } else if (fixed_length(field)) {
        buffer_printf(text, "\t\t%s %s[%u];\n", type_of(field), name, fixed_length(field));
    } else {
        AUTO_FREE char *wanted = strcmp(name, FIELD_OF_BPF_OUTPUT) == 0
                                     ? copy_string("raw_len") /* as in perf */
                                     : format_string("%s_size", name);
        const char *size = field_names_take(names, wanted);
        buffer_printf(text, "\t\tuint32_t %s;\n\t\t%s %s[%s];\n", size, type_of(field), name, size);
    }
}

void ctf_declare_payload(struct buffer *text, struct field_names *names,
                         const struct event_type *type)
{
    /* The tracepoint's own names go before those of the sizes that we add. */
    AUTO_FREE const char **own_names = allocate(type->field_count, sizeof *own_names);
    for (uint32_t i = 0; i < type->field_count; i++)
        own_names[i] = field_names_take(names, type->fields[i].name);
    for (uint32_t i = 0; i < type->field_count; i++)
        declare_field(text, names, &type->fields[i], own_names[i]);
}

static void add_integers(struct buffer *bytes, const struct field *field, struct cursor *value,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t number = field_next_integer(field, value);
        if (is_wide(field))
            ctf_add_u64(bytes, number);
        else
            ctf_add_u32(bytes, (uint32_t)number);
    }
}

static void add_field(struct buffer *bytes, const struct field *field, struct cursor value)
{
    if (field->kind == FIELD_STRING) {
        AUTO_FREE char *text = field_copy_text(value);
        ctf_add_string(bytes, text);
    } else if (field->kind == FIELD_INTEGER) {
        add_integers(bytes, field, &value, 1);
    } else if (fixed_length(field)) {
        add_integers(bytes, field, &value, fixed_length(field));
    } else {
        size_t count = field_item_count(field, value);
        ctf_add_u32(bytes, (uint32_t)count);
        add_integers(bytes, field, &value, count);
    }
}

void ctf_add_payload(struct buffer *bytes, const struct event_type *type,
                     const struct sample *sample)
{
    struct cursor payload = payload_of_sample(type, sample);
    for (uint32_t i = 0; i < type->field_count; i++)
        add_field(bytes, &type->fields[i], field_bytes(&type->fields[i], payload));
}
