#include "formats/pprof/pprof.h"

#include "base/system.h"
#include "formats/pprof/columns.h"
#include "formats/pprof/labels.h"
#include "formats/pprof/locations.h"
#include "formats/pprof/schema.h"
#include "profile/level.h"
#include "resolve/offline/foreign_code.h"

#include <inttypes.h>

enum {
    FIELD_SIZE_MAX = 16 << 20,
    IN_MEMORY_SIZE_MAX = 16 << 20, /* a larger input is read twice from a file */
};

struct parser {
    struct reading *reading;
    struct pprof_tables tables;
    struct pprof_locations locations;
    struct pprof_labels labels;
    column_list columns;
    const char *program, *cpu_event;
    number_list ids, values; /* of one sample */
};

typedef bool field_handler(struct parser *parser, struct wire_field field, struct error *error);

static void parser_free(struct parser *parser)
{
    pprof_locations_free(&parser->locations);
    pprof_tables_free(&parser->tables);
    vector_free(&parser->columns);
    vector_free(&parser->ids);
    vector_free(&parser->values);
    pprof_labels_free(&parser->labels);
}

static bool has_right_type(const struct wire_field *field)
{
    if (field->number > PROFILE_LAST_FIELD || field->number == PROFILE_COMMENT)
        return true;
    bool is_bytes = field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;
    return field->type == (is_bytes ? WIRE_BYTES : WIRE_VARINT);
}

/* There is no magic number. But text has no NUL, and hardly ever a run of well-formed fields. */
bool pprof_recognize(struct cursor head)
{
    enum {
        FIELDS_TO_CHECK = 8
    };
    bool is_binary = false;
    for (size_t i = 0; i < min_u64(head.size, 256); i++)
        is_binary |= head.bytes[i] < '\t';
    int count = 0;
    for (struct wire_field field; count < FIELDS_TO_CHECK && wire_next(&head, &field); count++) {
        struct wire_numbers numbers;
        if (field.number > PROFILE_LAST_FIELD || !has_right_type(&field) ||
            (field.number < PROFILE_STRING && !wire_numbers_of(field.bytes, &numbers)))
            return false;
    }
    return is_binary && count >= 2;
}

/* Weights have no sign, so what a profile of differences takes away is an event of its own. */
static type_id type_of_decreases(struct parser *parser, struct column *column)
{
    struct event_type type = column->type;
    AUTO_FREE char *name = format_string("%s-decrease", type.name);
    if (!column->has_decreases)
        reading_warn(parser->reading, "the negative values of %s are the event %s", type.name,
                     name);
    column->has_decreases = true;
    type.name = name;
    return profile_add_type(parser->reading->profile, &type);
}

static uint64_t magnitude(uint64_t value)
{
    return value > INT64_MAX ? -value : value;
}

static bool pass_on_values(struct parser *parser, struct event event, struct cursor message,
                           struct error *error)
{
    const uint64_t *values = parser->values.items;
    vector_for_each (column, &parser->columns) {
        uint64_t value = values[column->position];
        event.sum.type = value > INT64_MAX ? type_of_decreases(parser, column) : column->id;
        event.sum.samples =
            column->count_position == NO_COLUMN ? 0 : magnitude(values[column->count_position]);
        if (__builtin_mul_overflow(magnitude(value), column->scale, &event.sum.weight))
            return pprof_fail(message, "has a time that 64 bits of nanoseconds cannot hold", error);
        if ((event.sum.weight || event.sum.samples) &&
            !parser->reading->sink->accept(parser->reading->sink, &event, error))
            return false;
    }
    return true;
}

static bool read_sample(struct parser *parser, struct cursor message, struct error *error)
{
    pprof_labels_begin(&parser->labels);
    parser->ids.count = parser->values.count = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number == SAMPLE_LOCATION)
            message.failed = !wire_repeated(field, &parser->ids);
        else if (field.number == SAMPLE_VALUE)
            message.failed = !wire_repeated(field, &parser->values);
        else if (field.number == SAMPLE_LABEL &&
                 !pprof_labels_add(&parser->labels, field.bytes, error))
            return false;
    }
    if (message.failed)
        return pprof_fail(message, "is malformed", error);
    if (parser->values.count != parser->tables.sample_types.rows.count)
        return pprof_fail(message, "does not have one value for each sample type", error);
    if (parser->ids.count > LEVELS_MAX)
        return fail_too_deep(error);
    struct event event = {.kind = EVENT_SUM, .cpu = CPU_UNKNOWN};
    pprof_labels_end(&parser->labels, parser->program, &event);
    for (size_t i = parser->ids.count; i-- > 0;) {
        frame_id frame;
        if (!pprof_locations_frame(&parser->locations, parser->ids.items[i], message, &frame,
                                   error))
            return false;
        event.sum.stack = profile_add_stack(parser->reading->profile, event.sum.stack, frame);
    }
    return pass_on_values(parser, event, message, error);
}

static bool take_sample(struct parser *parser, struct wire_field field, struct error *error)
{
    return field.number != PROFILE_SAMPLE || read_sample(parser, field.bytes, error);
}

static bool take_table_row(struct parser *parser, struct wire_field field, struct error *error)
{
    return pprof_tables_add(&parser->tables, field, error);
}

/* `ID KIND` */
static void set_kind(struct parser *parser, const char *text)
{
    char *name;
    const union map_value *position =
        map_find(&parser->tables.mappings.positions, strtoull(text, &name, 10));
    for (enum code_kind kind = 0; position && *name && kind <= CODE_JIT; kind++)
        if (strcmp(name + 1, code_kind_name(kind)) == 0)
            parser->locations.code.mappings.items[position->number].kind = kind;
}

static bool read_comments(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    struct event lost = {.kind = EVENT_LOSS, .cpu = CPU_UNKNOWN, .loss.type = TYPE_UNKNOWN};
    vector_for_each (index, &parser->tables.comments) {
        const char *text =
            *index < parser->tables.strings.count ? parser->tables.strings.items[*index] : "";
        const char *value = strchrnul(text, '=') + 1;
        if (starts_with(text, COMMENT_VERSION)) {
            parser->locations.names_are_bare = parser->labels.file_is_ours = true;
        } else if (starts_with(text, COMMENT_CPU_EVENT)) {
            parser->cpu_event = value;
        } else if (starts_with(text, COMMENT_KIND)) {
            set_kind(parser, value);
        } else if (starts_with(text, COMMENT_LOST)) {
            lost.loss.count = strtoull(value, NULL, 10);
        } else if (starts_with(text, COMMENT_PROPERTY) && strchr(value, ' ')) {
            size_t length = strcspn(value, " ");
            profile_add_property(profile, string_pool_add(&profile->strings, value, length),
                                 value + length + 1);
        }
    }
    return !lost.loss.count || parser->reading->sink->accept(parser->reading->sink, &lost, error);
}

static void add_times(struct profile *profile, uint64_t start, uint64_t duration)
{
    if (!duration || duration > INT64_MAX || start > INT64_MAX)
        return;
    AUTO_FREE char *start_text = format_string("%" PRIu64, start);
    AUTO_FREE char *end_text = format_string("%" PRIu64, start + duration);
    profile_add_property(profile, PROPERTY_START, start_text);
    profile_add_property(profile, PROPERTY_END, end_text);
    if (start)
        profile_add_property(profile, PROPERTY_WALL_OFFSET, "0");
}

static bool prepare_for_samples(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    const struct pprof_tables *tables = &parser->tables;
    struct mapped_code *code = &parser->locations.code;
    if (!tables->strings.count)
        return fail(error, "Check that the file is a whole pprof profile, or fetch it again.",
                    "the table of strings is missing, which comes last in most files");
    if (!pprof_locations_add_mappings(&parser->locations, error) || !read_comments(parser, error) ||
        !mapped_code_find_files(code, parser->reading->input->descriptor,
                                parser->reading->options->exe, parser->reading->options->symfs,
                                error))
        return false;
    parser->program = mapped_code_program(code);
    code->thread = parser->program ? thread_named(profile, parser->program) : 0;
    add_times(profile, tables->profile.of[PROFILE_TIME], tables->profile.of[PROFILE_DURATION]);
    return columns_of(tables, parser->cpu_event, profile, &parser->columns, error);
}

static bool handle_next(struct parser *parser, struct cursor *rest, field_handler *handle,
                        struct error *error)
{
    struct cursor place = {.origin = cursor_offset(rest)};
    struct wire_field field;
    struct cursor head = *rest;
    if (wire_next_head(&head, &field) && field.type == WIRE_BYTES && field.value > FIELD_SIZE_MAX)
        return pprof_fail(place, "is malformed, or larger than 16 MiB", error);
    if (!wire_next(rest, &field))
        return pprof_fail(place, "is malformed or cut short", error);
    if (!has_right_type(&field))
        return pprof_fail(place, "is not what a profile has there", error);
    return handle(parser, field, error);
}

static bool walk_memory(struct parser *parser, struct cursor all, field_handler *handle,
                        struct error *error)
{
    while (cursor_remaining(&all))
        if (!handle_next(parser, &all, handle, error))
            return false;
    return true;
}

static bool walk_file(struct parser *parser, int descriptor, field_handler *handle,
                      struct error *error)
{
    CLEANUP(input_close) struct input input;
    if (!input_open_descriptor(&input, descriptor, parser->reading->input->name, error))
        return false;
    uint64_t passes_done = handle == take_sample;
    for (uint64_t offset = 0, shown = 0;;) {
        struct cursor rest;
        struct wire_field head = {0};
        if (!input_peek(&input, WIRE_HEAD_SIZE_MAX, &rest, error))
            return false;
        if (!rest.size)
            return true;
        wire_next_head(&rest, &head);
        size_t size = head.type == WIRE_BYTES ? min_u64(head.value, FIELD_SIZE_MAX) : 0;
        if (!input_peek(&input, rest.position + size, &rest, error))
            return false;
        rest.origin = offset;
        if (!handle_next(parser, &rest, handle, error))
            return false;
        input_consume(&input, rest.position);
        offset += rest.position;
        if (shown != input.bytes_read)
            progress_update(&parser->reading->input->progress,
                            (passes_done * input.file_size + offset) / 2, input.file_size);
        shown = input.bytes_read;
    }
}

static bool read_twice(struct parser *parser, struct error *error)
{
    struct input *input = parser->reading->input;
    struct cursor all;
    if (!input_peek(input, IN_MEMORY_SIZE_MAX, &all, error))
        return false;
    if (input->ended)
        return walk_memory(parser, all, take_table_row, error) &&
               prepare_for_samples(parser, error) && walk_memory(parser, all, take_sample, error);
    int descriptor = input_as_file(input, error);
    return descriptor >= 0 && walk_file(parser, descriptor, take_table_row, error) &&
           prepare_for_samples(parser, error) && walk_file(parser, descriptor, take_sample, error);
}

bool pprof_read(struct reading *reading, struct error *error)
{
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .labels = {.reading = reading, .tables = &parser.tables},
        .locations = {.tables = &parser.tables, .code.profile = reading->profile}};
    if (!read_twice(&parser, error))
        return false;
    AUTO_FREE char *warning = mapped_code_warning(&parser.locations.code);
    if (warning)
        reading_warn(reading, "%s", warning);
    return mapped_code_announce(&parser.locations.code, reading->sink, error);
}
