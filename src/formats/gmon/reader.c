/*
 * gmon.out, which a program built with -pg writes for gprof. The layout is that of
 * <sys/gmon_out.h>, in the word size and byte order of the program.
 */
#include "formats/format.h"

#include "analysis/estimate/arc_graph.h"
#include "base/system.h"
#include "resolve/offline/code_names.h"
#include "resolve/offline/foreign_code.h"
#include "symbols/elf/sections.h"

#include <inttypes.h>

#define MAGIC "gmon"
#define DAMAGED "Check that --exe is the program that wrote it, and that the file is whole."

enum {
    VERSION = 1,
    HEADER_SIZE = 20,
    DIMENSION_SIZE = 16,
    BIN_ALIGNMENT = 16, /* at most; the C library rounds the range of a histogram */
    BYTES_PER_BIN_MAX = 64,
};

enum tag {
    TAG_HISTOGRAM = 0,
    TAG_ARC = 1,
    TAG_BASIC_BLOCKS = 2,
};

struct parser {
    struct reading *reading;
    struct code_names names;
    Elf *elf;
    module_id module;
    size_t word_size;
    uint64_t record_offset;
    uint64_t period;
    struct arc_graph graph;
    VECTOR(uint64_t) callees;
};

struct histogram {
    uint64_t low, high, bin_count;
};

static void parser_free(struct parser *parser)
{
    elf_end(parser->elf);
    code_names_free(&parser->names);
    arc_graph_free(&parser->graph);
    vector_free(&parser->callees);
}

static bool gmon_recognize(struct cursor head)
{
    const char *magic = cursor_bytes(&head, strlen(MAGIC));
    uint32_t version = cursor_u32(&head);
    return magic && starts_with(magic, MAGIC) &&
           (version == VERSION || __builtin_bswap32(version) == VERSION);
}

static bool take(struct parser *parser, size_t size, struct cursor *bytes, struct error *error)
{
    return input_take(parser->reading->input, size, bytes, error) &&
           (!bytes->failed || fail(error, DAMAGED, "the record at offset %" PRIu64 " is cut short",
                                   parser->record_offset));
}

static bool fail_as_other_program(const struct parser *parser, const char *evidence,
                                  struct error *error)
{
    return fail(error, "Give --exe the very build that was run, or run this one again.",
                "--exe %s is not the program that wrote it: %s", parser->reading->options->exe,
                evidence);
}

/* The real function alone, as in gprof: the calls of inlined ones are not counted. */
static frame_id function_at(struct parser *parser, uint64_t address, bool *has_symbol)
{
    struct profile *profile = parser->reading->profile;
    struct location locations[SOURCE_FRAMES_MAX];
    code_names_look_up(&parser->names, profile,
                       &(struct frame){.module = parser->module, .address = address}, locations);
    const struct function *function = &profile->functions.items[locations[0].function];
    const char *module_name = profile->modules.items[parser->module].name;
    *has_symbol =
        !starts_with(function->name, module_name) || function->name[strlen(module_name)] != '+';
    struct location whole = {.function = locations[0].function};
    return profile_add_frame(profile, &(struct frame){.locations = &whole, .location_count = 1});
}

/* A histogram of a whole program ends with its code. monstartup() can choose a part of it. */
static bool fits_program(const struct parser *parser, const struct histogram *histogram)
{
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(parser->elf, section));) {
        GElf_Shdr header;
        section_describe(parser->elf, section, &header);
        if (!(header.sh_flags & SHF_EXECINSTR))
            continue;
        start = min_u64(start, header.sh_addr);
        end = max_u64(end, header.sh_addr + header.sh_size);
    }
    if (!end)
        return true;
    bool is_whole = histogram->low <= start;
    return histogram->high < end + BIN_ALIGNMENT && (!is_whole || histogram->high >= end);
}

/* Functions that share a bin share its time by their bytes. Padding gets none. */
static void add_bin(struct parser *parser, uint64_t low, uint64_t high, uint64_t count)
{
    frame_id owners[BYTES_PER_BIN_MAX];
    size_t owner_count = 0;
    uint64_t step = (high - low) / BYTES_PER_BIN_MAX + 1;
    bool has_symbol;
    for (uint64_t i = 0; i < BYTES_PER_BIN_MAX && i * step < high - low; i++) {
        owners[owner_count] = function_at(parser, low + i * step, &has_symbol);
        owner_count += has_symbol;
    }
    if (!owner_count)
        owners[owner_count++] = function_at(parser, low, &has_symbol);
    uint64_t weight = count * parser->period;
    for (size_t i = 0; i < owner_count; i++)
        arc_graph_add_own(&parser->graph, whole_function(owners[i]),
                          weight / owner_count + (i < weight % owner_count),
                          count / owner_count + (i < count % owner_count));
}

static uint64_t start_of_bin(const struct histogram *histogram, uint64_t bin)
{
    /* In units of two bytes, as the kernel's profil() and gprof count. */
    uint64_t units = (histogram->high - histogram->low) / 2;
    return histogram->low + 2 * (uint64_t)((long double)units * bin / histogram->bin_count);
}

static bool read_histogram(struct parser *parser, struct error *error)
{
    struct cursor bytes;
    if (!take(parser, 2 * parser->word_size + 2 * sizeof(uint32_t) + DIMENSION_SIZE, &bytes, error))
        return false;
    struct histogram histogram;
    histogram.low = cursor_unsigned(&bytes, parser->word_size);
    histogram.high = cursor_unsigned(&bytes, parser->word_size);
    histogram.bin_count = cursor_u32(&bytes);
    uint32_t rate = cursor_u32(&bytes);
    if (!rate || rate > SECOND || histogram.high < histogram.low)
        return fail(error, DAMAGED, "the histogram at offset %" PRIu64 " is malformed",
                    parser->record_offset);
    if (!fits_program(parser, &histogram))
        return fail_as_other_program(parser, "its code ends at another address", error);
    parser->period = SECOND / rate;
    for (uint64_t bin = 0; bin < histogram.bin_count; bin++) {
        if (!take(parser, sizeof(uint16_t), &bytes, error))
            return false;
        uint16_t count = cursor_u16(&bytes);
        if (count == UINT16_MAX)
            reading_warn(parser->reading, "a counter of the histogram is full, so time is missing");
        if (count)
            add_bin(parser, start_of_bin(&histogram, bin), start_of_bin(&histogram, bin + 1),
                    count);
    }
    return true;
}

static bool read_arc(struct parser *parser, struct error *error)
{
    struct cursor bytes;
    if (!take(parser, 2 * parser->word_size + sizeof(uint32_t), &bytes, error))
        return false;
    uint64_t from = cursor_unsigned(&bytes, parser->word_size);
    uint64_t to = cursor_unsigned(&bytes, parser->word_size);
    uint32_t count = cursor_u32(&bytes);
    bool has_symbol;
    frame_id callee = function_at(parser, to, &has_symbol);
    struct cursor code = binary_segment_around(parser->names.binary, parser->elf, from);
    frame_id caller = cursor_remaining(&code) ? function_at(parser, from, &has_symbol) : 0;
    vector_push(&parser->callees, to);
    if (count)
        arc_graph_add_calls(&parser->graph, whole_function(caller), callee, count, 0);
    return true;
}

static bool skip_basic_blocks(struct parser *parser, struct error *error)
{
    struct cursor bytes;
    if (!take(parser, sizeof(uint32_t), &bytes, error))
        return false;
    for (uint32_t count = cursor_u32(&bytes); count > 0; count--)
        if (!take(parser, 2 * parser->word_size, &bytes, error))
            return false;
    return true;
}

static bool read_record(struct parser *parser, struct error *error)
{
    struct cursor bytes;
    parser->record_offset = input_offset(parser->reading->input);
    if (!take(parser, 1, &bytes, error))
        return false;
    switch (cursor_u8(&bytes)) {
    case TAG_HISTOGRAM:
        return read_histogram(parser, error);
    case TAG_ARC:
        return read_arc(parser, error);
    case TAG_BASIC_BLOCKS:
        return skip_basic_blocks(parser, error);
    default:
        return fail(error, DAMAGED, "the record at offset %" PRIu64 " is of no known kind",
                    parser->record_offset);
    }
}

static bool open_program(struct parser *parser, struct error *error)
{
    const char *path = parser->reading->options->exe;
    if (!path)
        return fail(error, "Name the program that wrote it: --exe ./PROGRAM.",
                    "a gmon.out file holds addresses alone, and needs --exe");
    struct binary *binary = open_exe(path, error);
    if (!binary)
        return false;
    parser->names = code_names_of(binary);
    parser->module = profile_add_module(parser->reading->profile, binary->path, binary->build_id);
    parser->elf = elf_open(binary->descriptor);
    parser->word_size =
        gelf_getclass(parser->elf) == ELFCLASS32 ? sizeof(uint32_t) : sizeof(uint64_t);
    struct cursor header;
    if (!take(parser, HEADER_SIZE, &header, error))
        return false;
    cursor_bytes(&header, strlen(MAGIC));
    parser->reading->input->big_endian = cursor_u32(&header) != VERSION;
    return true;
}

static bool gmon_read(struct reading *reading, struct error *error)
{
    CLEANUP(parser_free) struct parser parser = {.reading = reading, .graph.lacks_arc_costs = true};
    if (!open_program(&parser, error))
        return false;
    for (struct cursor rest;;) {
        if (!input_peek(reading->input, 1, &rest, error))
            return false;
        if (!rest.size)
            break;
        if (!read_record(&parser, error))
            return false;
    }
    /* An arc's callee is where its call of mcount returns to. */
    if (count_false_returns(parser.names.binary, parser.callees.items, parser.callees.count))
        return fail_as_other_program(&parser, "its functions are at other addresses", error);

    struct profile *profile = reading->profile;
    struct event_type type = {.name = "cpu", .unit = UNIT_NANOSECONDS, .period = parser.period};
    thread_id thread = thread_named(profile, profile->modules.items[parser.module].name);
    arc_graph_note(&parser.graph, profile, "gmon.out");
    profile_add_note(profile, "gmon.out holds no time in libraries.");
    return arc_graph_pass_on(&parser.graph, profile, thread, profile_add_type(profile, &type),
                             reading->sink, error);
}

const struct format gmon_format = {
    .name = "gmon",
    .description = "gprof's gmon.out, with --exe",
    .recognize = gmon_recognize,
    .read = gmon_read,
};
