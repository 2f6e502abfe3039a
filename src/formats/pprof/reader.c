#include "formats/pprof/parser.h"

#include "base/system.h"
#include "profile/labels.h"
#include "profile/level.h"
#include "resolve/offline/foreign_code.h"

enum {
    FIELD_SIZE_MAX = 16 << 20,
    IN_MEMORY_SIZE_MAX = 16 << 20, /* a larger input is read twice from a file */
};

typedef void field_handler(struct parser *parser, struct wire_field field);

static void parser_free(struct parser *parser)
{
    struct message_table *tables[] = {&parser->sample_types, &parser->mappings, &parser->locations,
                                      &parser->functions};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        vector_free(&tables[i]->rows);
        vector_free(&tables[i]->small_ids);
        map_free(&tables[i]->large_ids);
    }
    arena_free(&parser->arena);
    vector_free(&parser->strings);
    vector_free(&parser->comments);
    vector_free(&parser->columns);
    mapped_code_free(&parser->code);
    pruner_free(&parser->pruner);
    vector_free(&parser->frames);
    vector_free(&parser->known_functions);
    vector_free(&parser->lines);
    vector_free(&parser->keys);
    vector_free(&parser->calls);
    vector_free(&parser->ids);
    vector_free(&parser->values);
    vector_free(&parser->labels);
}

static bool has_right_type(const struct wire_field *field)
{
    if (field->number > PROFILE_LAST_FIELD || field->number == PROFILE_COMMENT)
        return true;
    bool is_bytes = field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;
    return field->type == (is_bytes ? WIRE_BYTES : WIRE_VARINT);
}

/* The next field is a sample or a string that goes on beyond a full head. */
static bool is_at_long_field(struct cursor head)
{
    struct wire_field field;
    return head.size == FORMAT_HEAD_SIZE && wire_next_head(&head, &field) &&
           field.type == WIRE_BYTES && field.value > cursor_remaining(&head) &&
           (field.number == PROFILE_SAMPLE || field.number == PROFILE_STRING);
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
    for (struct wire_field field; count < FIELDS_TO_CHECK; count++) {
        if (is_at_long_field(head))
            return is_binary && (count || head.bytes[0] >> 3 == PROFILE_SAMPLE);
        if (!wire_next(&head, &field))
            break;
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

static void pass_on_values(struct parser *parser, struct event event, struct cursor message)
{
    const uint64_t *values = parser->values.items;
    vector_for_each (column, &parser->columns) {
        uint64_t value = values[column->position];
        event.sum.type = value > INT64_MAX ? type_of_decreases(parser, column) : column->id;
        event.sum.samples =
            column->count_position == NO_COLUMN ? 0 : magnitude(values[column->count_position]);
        if (__builtin_mul_overflow(magnitude(value), column->scale, &event.sum.weight))
            pprof_fail(parser, message, "has a time that 64 bits of nanoseconds cannot hold");
        if (!parser->failed && (event.sum.weight || event.sum.samples))
            parser->failed =
                !parser->reading->sink->accept(parser->reading->sink, &event, parser->error);
    }
}

static thread_id thread_of_sample(struct parser *parser)
{
    parser->process.name = parser->process.name ?: parser->program ?: parser->thread.name;
    parser->thread.name = parser->thread.name ?: parser->process.name;
    if (parser->last_thread_id && parser->thread.tid == parser->last_thread.tid &&
        parser->thread.name == parser->last_thread.name &&
        memcmp(&parser->process, &parser->last_process, sizeof parser->process) == 0)
        return parser->last_thread_id;
    parser->thread.process = profile_add_process(parser->reading->profile, &parser->process);
    parser->last_process = parser->process;
    parser->last_thread = parser->thread;
    return parser->last_thread_id = profile_add_thread(parser->reading->profile, &parser->thread);
}

/* As in pprof, nothing is dropped above the first frame that stays. */
static stack_id stack_of_sample(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->reading->profile;
    const uint64_t *ids = parser->ids.items;
    size_t left = parser->ids.count;
    size_t shared = 0;
    for (; left && shared < parser->calls.count &&
           parser->calls.items[shared].location == ids[left - 1];
         left--)
        shared++;
    parser->calls.count = shared;
    struct known_call call = shared ? *vector_last(&parser->calls) : (struct known_call){0};
    while (left && !parser->failed) {
        call.location = ids[--left];
        frame_id frame = pprof_frame(parser, call.location, message);
        frame_id kept;
        bool passes = pruner_passes(&parser->pruner, profile, frame, &kept);
        if (!passes && call.has_kept_one)
            return kept ? profile_add_stack(profile, call.stack, kept) : call.stack;
        call.has_kept_one |= passes;
        call.stack = profile_add_stack(profile, call.stack, kept ?: frame);
        vector_push(&parser->calls, call);
    }
    return call.stack;
}

static void take_sample(struct parser *parser, struct wire_field sample)
{
    if (sample.number != PROFILE_SAMPLE)
        return;
    struct profile *profile = parser->reading->profile;
    struct cursor message = sample.bytes;
    parser->process = (struct process){.pid = -1, .parent_pid = -1};
    parser->thread = (struct thread){.tid = -1};
    parser->state = STATE_RUNNING;
    parser->ids.count = parser->values.count = parser->labels.count = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number == SAMPLE_LOCATION)
            message.failed = !wire_repeated(field, &parser->ids);
        else if (field.number == SAMPLE_VALUE)
            message.failed = !wire_repeated(field, &parser->values);
        else if (field.number == SAMPLE_LABEL)
            pprof_read_label(parser, field.bytes);
    }
    if (message.failed)
        pprof_fail(parser, message, "is malformed");
    else if (parser->values.count != parser->sample_types.rows.count)
        pprof_fail(parser, message, "does not have one value for each sample type");
    else if (parser->ids.count > LEVELS_MAX)
        parser->failed = !fail_too_deep(parser->error);
    struct event event = {EVENT_SUM, thread_of_sample(parser), CPU_UNKNOWN,
                          .sum.state = parser->state};
    event.labels = profile_add_label_set(profile, parser->labels.items, parser->labels.count);
    event.sum.stack = stack_of_sample(parser, message);
    if (!parser->failed)
        pass_on_values(parser, event, message);
}

static void mark_native_code(struct parser *parser, const struct map *paths)
{
    vector_for_each (mapping, &parser->code.mappings)
        if (mapping->described.start && map_find(paths, (uintptr_t)mapping->described.path))
            mapping->kind = CODE_NATIVE;
}

static bool read_comments(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    struct event lost = {.kind = EVENT_LOSS, .cpu = CPU_UNKNOWN, .loss.type = TYPE_UNKNOWN};
    CLEANUP(map_free) struct map native_paths = {0};
    vector_for_each (index, &parser->comments) {
        const char *text = *index < parser->strings.count ? parser->strings.items[*index] : "";
        const char *value = strchrnul(text, '=') + 1;
        if (starts_with(text, COMMENT_VERSION)) {
            parser->file_is_ours = true;
        } else if (starts_with(text, COMMENT_CPU_EVENT)) {
            parser->cpu_event = value;
        } else if (starts_with(text, COMMENT_NATIVE)) {
            map_insert(&native_paths, (uintptr_t)profile_intern(profile, value));
        } else if (starts_with(text, COMMENT_LOST)) {
            lost.loss.count += strtoull(value, NULL, 10);
        } else if (starts_with(text, COMMENT_PROPERTY) && strchr(value, ' ')) {
            size_t length = strcspn(value, " ");
            profile_add_property(profile, string_pool_add(profile->strings, value, length),
                                 value + length + 1);
        }
    }
    mark_native_code(parser, &native_paths);
    return !lost.loss.count || parser->reading->sink->accept(parser->reading->sink, &lost, error);
}

static void add_times(struct profile *profile, uint64_t start, uint64_t duration)
{
    if (!(start | duration) || duration > INT64_MAX || start > INT64_MAX)
        return;
    profile_add_number(profile, PROPERTY_START, start);
    profile_add_number(profile, PROPERTY_END, start + duration);
    if (start)
        profile_add_property(profile, PROPERTY_WALL_OFFSET, "0");
}

static void read_pruning(struct parser *parser)
{
    struct cursor file = {0};
    const char *drop = pprof_string(parser, parser->numbers.of[PROFILE_DROP_FRAMES], file);
    const char *keep = pprof_string(parser, parser->numbers.of[PROFILE_KEEP_FRAMES], file);
    const char *refused = pruner_compile(&parser->pruner, drop, keep);
    if (refused)
        reading_warn(parser->reading,
                     "no frames are dropped, since the expression in %s is malformed or too "
                     "complex; --hide drops functions",
                     refused);
}

static bool prepare_for_samples(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    struct mapped_code *code = &parser->code;
    if (!parser->strings.count)
        return fail(error, "Check that the file is a whole pprof profile, or fetch it again.",
                    "the table of strings is missing, which comes last in most files");
    if (*parser->strings.items[0])
        return fail(error, "Report it to the makers of the program that wrote the file.",
                    "the table of strings does not start with the empty one");
    read_pruning(parser);
    pprof_read_mappings(parser);
    if (parser->failed || !read_comments(parser, error) ||
        !mapped_code_find_files(code, parser->reading->input->descriptor,
                                parser->reading->options->exe, parser->reading->options->symfs,
                                error))
        return false;
    parser->program = mapped_code_program(code);
    code->thread = parser->program ? thread_named(profile, parser->program) : 0;
    add_times(profile, parser->numbers.of[PROFILE_TIME], parser->numbers.of[PROFILE_DURATION]);
    pprof_read_columns(parser);
    return !parser->failed;
}

/* Hands over each field of the file, from its start. */
static bool walk(struct parser *parser, field_handler *handle, struct error *error)
{
    struct input *input = parser->reading->input;
    for (input_rewind(input); !parser->failed;) {
        struct cursor rest;
        struct wire_field field = {0};
        if (!input_peek(input, WIRE_HEAD_SIZE_MAX, &rest, error))
            return false;
        if (!rest.size)
            return true;
        bool has_bytes = wire_next_head(&rest, &field) && field.type == WIRE_BYTES;
        bool is_too_large = has_bytes && field.value > FIELD_SIZE_MAX;
        size_t size = has_bytes && !is_too_large ? (size_t)field.value : 0;
        if (!input_peek(input, rest.position + size, &rest, error))
            return false;
        if (is_too_large)
            pprof_fail(parser, rest, "is malformed, or larger than 16 MiB");
        else if (!wire_next(&rest, &field))
            pprof_fail(parser, rest, "is malformed or cut short");
        else if (!has_right_type(&field))
            pprof_fail(parser, rest, "is not what a profile has there");
        else
            handle(parser, field);
        input_consume(input, rest.position);
    }
    return false;
}

bool pprof_read(struct reading *reading, struct error *error)
{
    CLEANUP(parser_free) struct parser parser = {reading, error, .code.profile = reading->profile};
    struct input *input = reading->input;
    struct cursor all;
    input->is_read_twice = true;
    if (!input_peek(input, IN_MEMORY_SIZE_MAX, &all, error) ||
        !(input->ended || input_as_file(input, error)) ||
        !walk(&parser, pprof_add_to_tables, error) || !prepare_for_samples(&parser, error) ||
        !walk(&parser, take_sample, error))
        return false;
    AUTO_FREE char *warning = mapped_code_warning(&parser.code);
    if (warning)
        reading_warn(reading, "%s", warning);
    return mapped_code_announce(&parser.code, reading->sink, error);
}
