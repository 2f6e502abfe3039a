#include "formats/ctf/fields.h"

#include "profile/field.h"

#include <ctype.h>
#include <inttypes.h>

void ctf_fields_free(struct ctf_fields *fields)
{
    string_pool_free(&fields->shown);
    string_pool_free(&fields->declared);
    map_free(&fields->duplicates);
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
static const char *as_shown(struct ctf_fields *fields, const char *name, bool *is_new)
{
    size_t known = fields->shown.strings.count;
    const char *shown = string_pool_intern(&fields->shown, name + (*name == '_'));
    *is_new = fields->shown.strings.count > known;
    return shown;
}

static const char *take_name(struct ctf_fields *fields, const char *wanted)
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
    const char *first = as_shown(fields, buffer_text(&name), &is_new);
    while (!is_new) {
        name.size = length;
        buffer_printf(&name, "_dupl_%" PRIu64,
                      ++map_insert(&fields->duplicates, (uintptr_t)first)->number);
        as_shown(fields, buffer_text(&name), &is_new);
    }
    return string_pool_intern(&fields->declared, name.bytes);
}

static const char *const type_names[] = {
    [CTF_U32] = "uint32_t", [CTF_I32] = "int32_t",       [CTF_U64] = "uint64_t",
    [CTF_I64] = "int64_t",  [CTF_ADDRESS] = "address_t", [CTF_STRING] = "string",
};

void ctf_declare(struct ctf_fields *fields, enum ctf_type type, const char *name)
{
    buffer_printf(fields->declarations, "\t\t%s %s;\n", type_names[type], take_name(fields, name));
}

void ctf_string(struct ctf_fields *fields, const char *name, const char *text)
{
    if (fields->declarations)
        ctf_declare(fields, CTF_STRING, name);
    ctf_add_string(fields->bytes, text);
}

/* `name` has been taken already. */
static void declare_sequence(struct ctf_fields *fields, enum ctf_type type, const char *name)
{
    AUTO_FREE char *wanted = strcmp(name, FIELD_OF_BPF_OUTPUT) == 0
                                 ? copy_string("raw_len") /* as in perf */
                                 : format_string("%s_size", name);
    const char *size = take_name(fields, wanted);
    buffer_printf(fields->declarations, "\t\tuint32_t %s;\n\t\t%s %s[%s];\n", size,
                  type_names[type], name, size);
}

void ctf_sequence(struct ctf_fields *fields, enum ctf_type type, const char *name, size_t count)
{
    if (fields->declarations)
        declare_sequence(fields, type, take_name(fields, name));
    ctf_add_u32(fields->bytes, (uint32_t)count);
}

static enum ctf_type type_of(const struct field *field)
{
    if (field->kind == FIELD_STRING)
        return CTF_STRING;
    if (field->is_address && !field->is_signed)
        return CTF_ADDRESS;
    if (field->element_size > sizeof(uint32_t))
        return field->is_signed ? CTF_I64 : CTF_U64;
    return field->is_signed ? CTF_I32 : CTF_U32;
}

/* The number of items of an array that has the same in every sample, or 0. */
static uint32_t fixed_length(const struct field *field)
{
    bool is_fixed = field->place == FIELD_IN_PLACE && field->size <= UINT16_MAX;
    return is_fixed && field->element_size ? field->size / field->element_size : 0;
}

static void declare_payload(struct ctf_fields *fields, const struct event_type *type)
{
    /* The tracepoint's own names go before those of the sizes that we add. */
    AUTO_FREE const char **names = allocate(type->field_count, sizeof *names);
    for (uint32_t i = 0; i < type->field_count; i++)
        names[i] = take_name(fields, type->fields[i].name);
    for (uint32_t i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        if (field->kind == FIELD_ARRAY && !fixed_length(field))
            declare_sequence(fields, type_of(field), names[i]);
        else
            buffer_printf(fields->declarations,
                          field->kind == FIELD_ARRAY ? "\t\t%s %s[%u];\n" : "\t\t%s %s;\n",
                          type_names[type_of(field)], names[i], fixed_length(field));
    }
}

static void add_field(struct ctf_fields *fields, const struct field *field, struct cursor value)
{
    if (field->kind == FIELD_STRING) {
        AUTO_FREE char *text = field_copy_text(value);
        ctf_add_string(fields->bytes, text);
        return;
    }
    size_t count = field->kind == FIELD_INTEGER ? 1 : fixed_length(field);
    if (!count) {
        count = field_item_count(field, value);
        ctf_add_u32(fields->bytes, (uint32_t)count);
    }
    /* Each number is stored as a whole word, and the next one may overwrite its upper half. */
    size_t size = type_of(field) <= CTF_I32 ? sizeof(uint32_t) : sizeof(uint64_t);
    char *next = buffer_extend(fields->bytes, count * size + sizeof(uint32_t));
    fields->bytes->size -= sizeof(uint32_t);
    for (; count; count--, next += size) {
        uint64_t number = field_next_integer(field, &value);
        memcpy(next, &number, sizeof number);
    }
}

void ctf_payload(struct ctf_fields *fields, const struct event_type *type,
                 const struct sample *sample)
{
    if (fields->declarations)
        declare_payload(fields, type);
    if (!type->field_count)
        return;
    struct cursor payload = payload_of_sample(type, sample);
    for (uint32_t i = 0; i < type->field_count; i++)
        add_field(fields, &type->fields[i], field_bytes(&type->fields[i], payload));
}
