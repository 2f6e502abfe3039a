/*
 * libtraceevent is not used: it crashes on malformed formats, and a perf.data can hold any. Of this
 * text only the print format is left unread, which is C that is of no use here.
 *
 *     name: sched_switch
 *     ID: 316
 *     format:
 *         field:char prev_comm[16];    offset:8;    size:16;    signed:0;
 *         field:__data_loc char[] path;    offset:24;    size:4;    signed:0;
 *
 *     print fmt: ...
 */
#include "perf/tracepoint_format.h"

#include "base/system.h"
#include "profile/field.h"

#include <ctype.h>

#define BLANKS " \t"

/* Steps over "LABEL TEXT;" and returns the text, or NULL if something else comes next. */
static char *take_labelled(char **line, const char *label)
{
    char *start = *line ? *line + strspn(*line, BLANKS) : NULL;
    if (!start || !starts_with(start, label))
        return NULL;
    *line = start + strlen(label);
    return strsep(line, ";");
}

static bool parse_number(const char *text, uint64_t largest, uint64_t *number)
{
    char *end;
    *number = text ? strtoull(text, &end, 10) : 0;
    return text && end != text && !*end && *number <= largest;
}

/* 0 if it is not known. */
static uint32_t size_of_type(const char *type, struct tracepoint_machine machine)
{
    const struct {
        const char *word;
        uint32_t size;
    } known[] = {
        {"char", 1},
        {"u8", 1},
        {"s8", 1},
        {"u16", 2},
        {"s16", 2},
        {"u32", 4},
        {"s32", 4},
        {"u64", 8},
        {"s64", 8},
        {"long long", 8},
        {"long", (uint32_t)machine.long_size},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strstr(type, known[i].word))
            return known[i].size;
    return 0;
}

/* `length` is what stands between the brackets: a number, a macro or nothing. */
static void make_array(struct field *field, const char *type, const char *length,
                       struct tracepoint_machine machine)
{
    uint64_t count;
    bool is_text = strstr(type, "char") && !strstr(type, "unsigned") && !strchr(type, '*');
    field->kind = is_text ? FIELD_STRING : FIELD_ARRAY;
    if (!is_text && field->place == FIELD_IN_PLACE && parse_number(length, field->size, &count) &&
        count)
        field->element_size = field->size / (uint32_t)count;
    else
        field->element_size = size_of_type(type, machine);
}

/* Takes "TYPE NAME" or "TYPE NAME[LENGTH]" apart. The field gets a pointer into it. */
static bool apply_declaration(struct field *field, char *text, struct tracepoint_machine machine)
{
    char *length = ends_with(text, "]") ? strchr(text, '[') : NULL;
    if (length) {
        text[strlen(text) - 1] = '\0';
        *length++ = '\0';
    }
    char *name = text + strlen(text);
    while (name > text && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    field->name = name;
    AUTO_FREE char *type = format_string("%.*s", (int)(name - text), text);
    /* An unsigned long is most often an address or a set of flags. */
    field->is_address = !field->is_signed && (strchr(type, '*') || strstr(type, "long"));
    if (starts_with(type, "__data_loc"))
        field->place = FIELD_AT_OFFSET;
    else if (starts_with(type, "__rel_loc"))
        field->place = FIELD_AFTER_FIELD;
    if (length || field->place != FIELD_IN_PLACE)
        make_array(field, type, length, machine);
    /* A structure becomes its bytes. */
    if (field->element_size > 8 || __builtin_popcount(field->element_size) != 1) {
        field->kind = FIELD_ARRAY;
        field->element_size = 1;
    }
    return *name && *type;
}

static bool parse_field(char *line, struct tracepoint_machine machine, struct field *field)
{
    char *declaration = take_labelled(&line, "field:");
    uint64_t offset;
    uint64_t size;
    if (!declaration || !parse_number(take_labelled(&line, "offset:"), FIELD_END_MAX, &offset) ||
        !parse_number(take_labelled(&line, "size:"), FIELD_END_MAX - offset, &size))
        return false;
    const char *sign = take_labelled(&line, "signed:"); /* old kernels do not say */
    *field = (struct field){.offset = (uint32_t)offset,
                            .size = (uint32_t)size,
                            .element_size = (uint32_t)size,
                            .is_signed = sign && *sign == '1'};
    return apply_declaration(field, declaration + strspn(declaration, BLANKS), machine);
}

/* Steps over a line, and returns what follows the label on it. NULL if it has another. */
static const char *take_heading(char **text, const char *label)
{
    const char *line = strsep(text, "\n");
    return line && starts_with(line, label) ? line + strlen(label) : NULL;
}

bool tracepoint_add_type(struct profile *profile, const char *name, const char *system,
                         struct cursor format, struct tracepoint_machine machine, type_id *type,
                         uint64_t *id)
{
    AUTO_FREE char *text = field_copy_text(format);
    char *rest = text;
    const char *event = take_heading(&rest, "name: ");
    bool is_sound = event && parse_number(take_heading(&rest, "ID: "), UINT64_MAX, id) &&
                    take_heading(&rest, "format:");
    AUTO_FREE VECTOR(struct field) fields = {0};
    for (char *line;
         is_sound && (line = strsep(&rest, "\n")) && !starts_with(line, "print fmt:");) {
        if (!line[strspn(line, BLANKS)])
            continue;
        vector_push(&fields, (struct field){0});
        is_sound = fields.count <= FIELDS_MAX && parse_field(line, machine, vector_last(&fields));
    }
    if (is_sound) {
        AUTO_FREE char *own_name = format_string("%s:%s", system, event);
        *type = profile_add_type(profile, &(struct event_type){
                                              .name = name ? name : own_name,
                                              .unit = UNIT_COUNT,
                                              .period = 1,
                                              .is_tracepoint = true,
                                              .big_endian = machine.big_endian,
                                              .fields = fields.items,
                                              .field_count = (uint32_t)fields.count,
                                          });
    }
    return is_sound;
}
