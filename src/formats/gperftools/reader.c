/* The maps come last, so the stacks are first summed by address, and named afterwards. */
#include "formats/gperftools/gperftools.h"

#include "base/system.h"
#include "formats/gperftools/symbols.h"
#include "io/line_reader.h"
#include "process/procfs.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/mapped_code.h"
#include "resolve/offline/reserved_names.h"

#include <inttypes.h>

#define DAMAGED "Check that the file is whole, or profile again."

enum {
    MAPPINGS_MAX = 1 << 20
};

struct header {
    size_t word_size;
    bool big_endian;
    uint64_t size;   /* in bytes */
    uint64_t period; /* nanoseconds */
};

struct raw_stack {
    const uint64_t *addresses;
    size_t depth;
    uint64_t count;
};

struct mapping_start {
    uint64_t address;
    size_t position;
};

struct parser {
    struct reading *reading;
    struct symbol_section symbols;
    struct header header;
    uint64_t sample_count;
    bool is_cut;
    VECTOR(uint64_t) addresses;
    VECTOR(struct raw_stack) stacks;
    struct hash_index index;
    struct arena arena;

    struct event_type type;
    uint64_t total; /* 0 unless the file states it */
    const char *build_id, *build_path;
    struct mapped_code code;
    VECTOR(struct mapping_start) starts;
};

static void parser_free(struct parser *parser)
{
    map_free(&parser->symbols.frames);
    vector_free(&parser->addresses);
    vector_free(&parser->stacks);
    hash_index_free(&parser->index);
    arena_free(&parser->arena);
    mapped_code_free(&parser->code);
    vector_free(&parser->starts);
}

static bool parse_header(struct cursor head, struct header *header)
{
    for (int form = 0; form < 4; form++) {
        struct cursor words = head;
        size_t size = form & 1 ? sizeof(uint32_t) : sizeof(uint64_t);
        words.big_endian = form & 2;
        uint64_t count = cursor_unsigned(&words, size);
        uint64_t length = cursor_unsigned(&words, size);
        uint64_t version = cursor_unsigned(&words, size);
        uint64_t period = cursor_unsigned(&words, size);
        *header = (struct header){size, words.big_endian, (2 + length) * size,
                                  period * NANOSECONDS_PER_MICROSECOND};
        if (!words.failed && !count && length >= GPERFTOOLS_HEADER_WORDS && length <= UINT8_MAX &&
            !version && period && period <= UINT32_MAX)
            return true;
    }
    return false;
}

bool gperftools_recognize(struct cursor head)
{
    struct header header;
    return parse_header(head, &header) || starts_with_symbols(head);
}

/* Takes `size` bytes from the input. The cursor has failed if there are fewer. */
static bool take(struct parser *parser, uint64_t size, struct cursor *bytes, struct error *error)
{
    bool read = input_take(parser->reading->input, size, bytes, error);
    parser->is_cut = read && bytes->failed;
    return read;
}

static void add_stack(struct parser *parser, uint64_t count)
{
    size_t depth = parser->addresses.count;
    size_t size = depth * sizeof(uint64_t);
    uint64_t hash = seeded_bytes(parser->addresses.items, size);
    hash_index_for_each (probe, &parser->index, hash) {
        struct raw_stack *known = &parser->stacks.items[probe.row];
        if (known->depth == depth && memcmp(known->addresses, parser->addresses.items, size) == 0) {
            known->count += count;
            return;
        }
    }
    hash_index_add(&parser->index, hash, (uint32_t)parser->stacks.count);
    struct raw_stack added = {arena_copy(&parser->arena, parser->addresses.items, size), depth,
                              count};
    vector_push(&parser->stacks, added);
}

static bool read_records(struct parser *parser, struct error *error)
{
    size_t word_size = parser->header.word_size;
    struct cursor words;
    for (;;) {
        uint64_t offset = input_offset(parser->reading->input);
        if (!take(parser, 2 * word_size, &words, error))
            return false;
        /* google-pprof writes no trailer. */
        if (parser->is_cut && parser->symbols.frames.count &&
            !input_at_hand(parser->reading->input).size) {
            parser->is_cut = false;
            return true;
        }
        uint64_t count = cursor_unsigned(&words, word_size);
        uint64_t depth = cursor_unsigned(&words, word_size);
        uint64_t weight;
        if (depth > GPERFTOOLS_DEPTH_MAX ||
            __builtin_add_overflow(parser->sample_count, count, &weight) ||
            __builtin_mul_overflow(weight, parser->header.period, &weight))
            return fail(error, DAMAGED,
                        "the record at offset %" PRIu64 " claims %" PRIu64 " samples of %" PRIu64
                        " frames",
                        offset, count, depth);
        if (!parser->is_cut && !take(parser, depth * word_size, &words, error))
            return false;
        vector_resize(&parser->addresses, depth);
        for (uint64_t i = 0; i < depth; i++)
            parser->addresses.items[i] = cursor_unsigned(&words, word_size);
        if (parser->is_cut || (!count && depth == 1 && !parser->addresses.items[0]))
            return true;
        parser->sample_count += count;
        if (count)
            add_stack(parser, count);
    }
}

static void take_maps_line(struct parser *parser, char *line)
{
    struct string_pool *strings = parser->reading->profile->strings;
    const char *equals = strchr(line, '=');
    struct memory_mapping mapping = {0};
    mapping.build_id = TAKE(parser->build_id);
    line += strspn(line, " ");
    if (starts_with(line, KEY_EVENT)) {
        parser->type.name = string_pool_intern(strings, equals + 1);
    } else if (starts_with(line, KEY_UNIT)) {
        parser->type.unit = string_pool_intern(strings, equals + 1);
    } else if (starts_with(line, KEY_TOTAL)) {
        parser->total = strtoull(equals + 1, NULL, 10);
    } else if (starts_with(line, KEY_BUILD_ID)) {
        parser->build_id = string_pool_intern(strings, equals + 1);
    } else if (starts_with(line, "build=")) {
        parser->build_path = string_pool_intern(strings, equals + 1);
    } else if (procfs_parse_mapping(line, &mapping) && mapping.size &&
               parser->code.mappings.count < MAPPINGS_MAX) {
        bool is_relative = parser->build_path && starts_with(mapping.path, "$build");
        AUTO_FREE char *path = format_string("%s%s", is_relative ? parser->build_path : "",
                                             mapping.path + (is_relative ? strlen("$build") : 0));
        mapping.path = *path ? path : "[jit]";
        mapped_code_add(&parser->code, &mapping);
    }
}

static bool read_maps(struct parser *parser, struct error *error)
{
    CLEANUP(line_reader_free)
    struct line_reader lines = {.input = parser->reading->input, .encoding = ENCODING_UTF8};
    uint64_t offset = input_offset(lines.input);
    for (char *line; (line = line_reader_next(&lines, error));)
        take_maps_line(parser, line);
    return !lines.failed || fail_within(error, "in the maps after offset %" PRIu64, offset);
}

static int compare_starts(const void *left, const void *right)
{
    const struct mapping_start *a = left;
    const struct mapping_start *b = right;
    return compare_u64(a->address, b->address);
}

static void index_mappings(struct parser *parser)
{
    vector_resize(&parser->starts, parser->code.mappings.count);
    for (size_t i = 0; i < parser->starts.count; i++)
        parser->starts.items[i] =
            (struct mapping_start){parser->code.mappings.items[i].described.start, i};
    vector_sort(&parser->starts, compare_starts);
}

static bool find_mapping(const struct parser *parser, uint64_t address, size_t *position)
{
    size_t below = vector_count_up_to(&parser->starts, address, address);
    if (!below)
        return false;
    *position = parser->starts.items[below - 1].position;
    const struct memory_mapping *mapping = &parser->code.mappings.items[*position].described;
    return address - mapping->start < mapping->size;
}

/* Older versions have the sampled address twice: from the signal, and from unwinding. */
static bool is_repeated_leaf(const struct raw_stack *raw, size_t level)
{
    return level == 1 && raw->addresses[1] == raw->addresses[0];
}

static void note_returns(struct parser *parser)
{
    index_mappings(parser);
    size_t position;
    vector_for_each (raw, &parser->stacks)
        for (size_t i = 1; i < raw->depth; i++)
            if (!is_repeated_leaf(raw, i) && find_mapping(parser, raw->addresses[i] - 1, &position))
                mapped_code_add_return(&parser->code, position, raw->addresses[i]);
}

static frame_id frame_at(struct parser *parser, uint64_t address, uint32_t flags)
{
    size_t position;
    if (!find_mapping(parser, address, &position))
        return mapped_code_stray_frame(&parser->code, address, flags);
    struct frame frame = mapped_code_locate(&parser->code, position, address);
    frame.flags = flags;
    return mapped_code_name(&parser->code, position, &frame);
}

/* `google-pprof --raw` has already moved return addresses into their calls; a server has not. */
static frame_id listed_frame(const struct parser *parser, uint64_t address, bool is_caller)
{
    const union map_value *listed = map_find(&parser->symbols.frames, address);
    listed = listed || !is_caller ? listed : map_find(&parser->symbols.frames, address - 1);
    return listed ? (frame_id)listed->number : 0;
}

static stack_id stack_of(struct parser *parser, const struct raw_stack *raw)
{
    stack_id stack = 0;
    for (size_t i = raw->depth; i-- > 0;) {
        /* Among addresses that have been moved, the same one twice is recursion. */
        if (!raw->addresses[i] || (is_repeated_leaf(raw, i) && !parser->symbols.frames.count))
            continue;
        frame_id frame = listed_frame(parser, raw->addresses[i], i > 0)
                             ?: frame_at(parser, raw->addresses[i] - (i > 0), i ? FRAME_RETURN : 0);
        stack = profile_add_stack(parser->reading->profile, stack, frame);
    }
    return stack;
}

static bool pass_on(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    index_mappings(parser); /* --exe may have added some */
    const char *program = mapped_code_program(&parser->code) ?: parser->symbols.program;
    parser->code.thread = program ? thread_named(profile, program) : 0;
    uint64_t total = parser->total ? parser->total : parser->sample_count * parser->header.period;
    parser->type.period = parser->sample_count ? total / parser->sample_count : 0;
    uint64_t spare = total - parser->type.period * parser->sample_count;

    struct event event = {.kind = EVENT_SUM, .thread = parser->code.thread, .cpu = CPU_UNKNOWN};
    parser->type.attributes = attributes_by_name(&parser->type);
    event.sum.type = profile_add_type(profile, &parser->type);
    vector_for_each (raw, &parser->stacks) {
        event.sum.stack = stack_of(parser, raw);
        event.sum.samples = raw->count;
        event.sum.weight = raw->count * parser->type.period + min_u64(spare, raw->count);
        spare -= min_u64(spare, raw->count);
        if (!parser->reading->sink->accept(parser->reading->sink, &event, error))
            return false;
    }
    AUTO_FREE char *warning = mapped_code_warning(&parser->code);
    if (warning)
        reading_warn(parser->reading, "%s", warning);
    return mapped_code_announce(&parser->code, parser->reading->sink, error);
}

static bool read_header(struct parser *parser, struct error *error)
{
    struct input *input = parser->reading->input;
    struct cursor head;
    if (!input_peek(input, FORMAT_HEAD_SIZE, &head, error))
        return false;
    bool has_symbols = starts_with_symbols(head);
    if (has_symbols && (!symbol_section_read(&parser->symbols, parser->reading, error) ||
                        !input_peek(input, FORMAT_HEAD_SIZE, &head, error)))
        return false;
    if (!parse_header(head, &parser->header))
        return fail(error, DAMAGED, "no CPU profile starts at offset %" PRIu64,
                    input_offset(input));
    /* google-pprof does not keep the period, and writes 1. */
    if (has_symbols && parser->header.period == NANOSECONDS_PER_MICROSECOND) {
        parser->header.period = 1;
        parser->type = (struct event_type){.name = "samples", .unit = UNIT_COUNT};
    }
    input->big_endian = parser->header.big_endian;
    return take(parser, parser->header.size, &head, error);
}

bool gperftools_read(struct reading *reading, struct error *error)
{
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .type = {.name = "cpu", .unit = UNIT_NANOSECONDS},
        .code.profile = reading->profile,
    };
    if (!read_header(&parser, error) || (!parser.is_cut && !read_records(&parser, error)) ||
        (!parser.is_cut && !read_maps(&parser, error)))
        return false;
    if (parser.is_cut)
        reading_warn(reading,
                     "cut short after offset %" PRIu64 ", before the maps that give addresses "
                     "their names; let the program exit, or call ProfilerStop",
                     input_offset(reading->input));
    note_returns(&parser);
    return mapped_code_find_files(&parser.code, reading->input->descriptor, reading->options->exe,
                                  reading->options->symfs, error) &&
           pass_on(&parser, error);
}
