#include "formats/gperftools/gperftools.h"

#include "base/text.h"
#include "formats/pprof/code_layout.h"
#include "resolve/offline/mapped_code.h"

#include <inttypes.h>
#include <math.h>

#define NO_ADDRESS UINT64_MAX

enum {
    /* Readers take a stack that starts with 0 for the end. Linux maps nothing this low. */
    NO_NATIVE_FRAME = 0x10,
    USUAL_PERIOD = 10000, /* microseconds */
};

struct writer {
    const struct writing *writing;
    struct code_layout *layout;
    VECTOR(uint64_t) addresses;
    uint64_t *addresses_of_frames; /* 0 until it is known */
    bool dropped[CODE_JIT + 1];    /* by kind */
    bool has_addresses;
};

static void writer_free(struct writer *writer)
{
    vector_free(&writer->addresses);
    free(writer->addresses_of_frames);
}

static void add_word(struct stream *stream, uint64_t word)
{
    buffer_add(&stream->pending, &word, sizeof word);
}

/* Code without a file keeps its address, if no reader could take that for part of a file. */
static uint64_t address_without_range(const struct writer *writer, const struct frame *frame)
{
    const struct code_layout *layout = writer->layout;
    const char *path = layout->profile->modules.items[frame->module].path;
    if (frame->kind != CODE_JIT && (frame->kind != CODE_NATIVE || strcmp(path, "[unknown]") != 0))
        return 0;
    vector_for_each (position, &layout->placed) {
        const struct mapping *mapping = &layout->ranges.items[*position].mapping;
        if (frame->address - mapping->start <= mapping->size)
            return 0;
    }
    return frame->address;
}

/* NO_ADDRESS if it has none. */
static uint64_t find_address(struct writer *writer, frame_id id)
{
    const struct profile *profile = writer->writing->profile;
    const struct frame *frame = &profile->frames.items[id];
    const struct code_range *range = code_layout_find(writer->layout, frame);
    uint64_t address =
        range ? address_in_range(range, frame) : address_without_range(writer, frame);
    if (!address && !function_of_frame(profile, id)->synthetic)
        writer->dropped[frame->kind] = true;
    return address ?: NO_ADDRESS;
}

static void gather_addresses(struct writer *writer, stack_id stack)
{
    const struct stack *stacks = writer->writing->profile->stacks.items;
    writer->addresses.count = 0;
    for (; stack && writer->addresses.count < GPERFTOOLS_DEPTH_MAX; stack = stacks[stack].caller) {
        uint64_t *address = &writer->addresses_of_frames[stacks[stack].frame];
        *address = *address ?: find_address(writer, stacks[stack].frame);
        /* Readers subtract 1 from every address but the first. */
        bool is_caller = writer->addresses.count;
        if (*address != NO_ADDRESS)
            vector_push(&writer->addresses, *address + is_caller);
    }
    writer->has_addresses |= writer->addresses.count > 0;
    if (!writer->addresses.count)
        vector_push(&writer->addresses, NO_NATIVE_FRAME);
}

/* Every sample has the same weight in this format, so the counts follow the weights. */
static void write_records(struct writer *writer, const struct event_tally *event, uint64_t count)
{
    struct stream *stream = writer->writing->stream;
    uint64_t weight_so_far = 0;
    uint64_t written = 0;
    vector_for_each (entry, &event->entries) {
        weight_so_far += entry->measures.weight;
        uint64_t due = count;
        if (weight_so_far < event->measures.weight)
            due = (uint64_t)roundl((long double)count * weight_so_far / event->measures.weight);
        if (due <= written)
            continue;
        gather_addresses(writer, entry->stack);
        add_word(stream, due - written);
        add_word(stream, writer->addresses.count);
        buffer_add(&stream->pending, writer->addresses.items,
                   writer->addresses.count * sizeof(uint64_t));
        written = due;
        stream_drain(stream);
    }
}

static void write_line(struct stream *stream, const char *start, const char *text)
{
    buffer_add_string(&stream->pending, start);
    buffer_add_printable(&stream->pending, text);
    buffer_add_byte(&stream->pending, '\n');
}

static void write_maps(const struct writer *writer)
{
    struct stream *stream = writer->writing->stream;
    vector_for_each (position, &writer->layout->placed) {
        const struct mapping *mapping = &writer->layout->ranges.items[*position].mapping;
        const struct module *module = &writer->writing->profile->modules.items[mapping->module];
        if (*module->build_id)
            write_line(stream, KEY_BUILD_ID, module->build_id);
        buffer_printf(&stream->pending, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0",
                      mapping->start, mapping->start + mapping->size, mapping->file_offset);
        write_line(stream, "           ", module->path);
    }
}

static void warn_of_losses(const struct writer *writer, bool is_time)
{
    static const char *const kinds[] = {
        [CODE_NATIVE] = "unplaced native",
        [CODE_KERNEL] = "kernel",
        [CODE_PYTHON] = "Python",
        [CODE_DOTNET] = ".NET",
        [CODE_JIT] = "JIT",
    };
    CLEANUP(buffer_free) struct buffer list = {0};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        if (writer->dropped[kind])
            buffer_printf(&list, "%s%s", list.size ? " or " : "", kinds[kind]);
    if (list.size)
        writing_warn(writer->writing,
                     "the format holds no %s frames, so their callers get their weight; "
                     "pprof's (.pb.gz) holds them all",
                     buffer_text(&list));
    if (!is_time)
        writing_warn(writer->writing, "other readers will show the samples of %s as CPU time",
                     writer->writing->totals->type.name);
}

/* pprof puts the binary on its command line in the place of the first mapping, whatever it is. */
static void warn_of_programs(const struct writer *writer)
{
    const struct code_layout *layout = writer->layout;
    const char *first = NULL;
    vector_for_each (position, &layout->placed) {
        module_id module = layout->ranges.items[*position].mapping.module;
        const char *path = layout->profile->modules.items[module].path;
        first = first ? first : path;
        if (path != first && is_program_path(path)) {
            writing_warn(writer->writing,
                         "it holds several programs, so give pprof either no binary or %s; --pid "
                         "keeps one process",
                         first);
            return;
        }
    }
}

static uint64_t count_samples(const struct event_tally *event, const struct event_type *type)
{
    bool has_waits = false;
    vector_for_each (entry, &event->entries)
        has_waits |= entry->state != STATE_RUNNING;
    /* One sample of a wait can stand for many periods. */
    if ((event->measures.samples && !has_waits) || !event->measures.weight)
        return event->measures.samples;
    return max_u64(event->measures.weight / (type->period ? type->period : 1), 1);
}

static bool finish(struct event_writer *base, struct error *error)
{
    CLEANUP(writer_free) struct writer own = {layout_of(base)->writing, .layout = layout_of(base)};
    struct writer *writer = &own;
    struct stream *stream = writer->writing->stream;
    const struct event_type *type = &writer->writing->totals->type;
    type_id chosen = writer->writing->chosen;
    const struct event_tally *event = tally_of_type(&writer->layout->tally, chosen);
    code_layout_arrange(writer->layout, chosen);
    writer->addresses_of_frames =
        allocate(writer->writing->profile->frames.count, sizeof(uint64_t));
    for (size_t i = 0; i < event->entries.count && !writer->has_addresses; i++)
        gather_addresses(writer, event->entries.items[i].stack);
    if (!writer->has_addresses && writer->dropped[CODE_NATIVE])
        return fail(error, "Convert a recording or a perf.data file, or write pprof (.pb.gz).",
                    "cannot write %s: it needs the address of each frame and where its code was "
                    "mapped, and the input has only names",
                    writer->writing->name);

    bool is_time = strcmp(type->unit, UNIT_NANOSECONDS) == 0;
    uint64_t count = count_samples(event, type);
    uint64_t period = count ? event->measures.weight / count : type->period;
    period = is_time && period ? period / NANOSECONDS_PER_MICROSECOND : USUAL_PERIOD;
    const uint64_t header[] = {0, GPERFTOOLS_HEADER_WORDS, 0,
                               min_u64(max_u64(period, 1), UINT32_MAX), 0};
    const uint64_t trailer[] = {0, 1, 0};
    buffer_add(&stream->pending, header, sizeof header);
    write_records(writer, event, count);
    buffer_add(&stream->pending, trailer, sizeof trailer);
    write_maps(writer);
    write_line(stream, KEY_EVENT, type->name);
    write_line(stream, KEY_UNIT, type->unit);
    buffer_printf(&stream->pending, KEY_TOTAL "%" PRIu64 "\n", event->measures.weight);
    warn_of_programs(writer);
    warn_of_losses(writer, is_time || !count);
    return true;
}

static struct event_writer *gperftools_writer_new(const struct writing *writing)
{
    return code_layout_writer_new(writing, finish);
}

const struct format gperftools_format = {
    .name = "gperftools",
    .description = "libprofiler's CPU profile, of native frames",
    .file_names = {"*.prof"},
    .view_flags = VIEW_ALL_FRAMES | VIEW_ALL_TASKS | VIEW_MAY_BORROW,
    .recognize = gperftools_recognize,
    .read = gperftools_read,
    .new_writer = gperftools_writer_new,
};
