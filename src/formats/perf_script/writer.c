/* Prints what `perf script -F +pid --ns` would, in a way that the Firefox Profiler takes whole. */
#include "formats/perf_script/perf_script.h"

#include "base/system.h"
#include "base/text.h"
#include "formats/perf_script/sample_line.h"
#include "profile/field.h"
#include "resolve/offline/foreign_code.h"

#include <inttypes.h>

enum {
    REPEATS_MAX = 1 << 20
};

struct span {
    size_t start, size;
};

struct writer {
    struct event_writer base;
    const struct writing *writing;
    struct buffer texts;
    VECTOR(struct span) frames; /* in `texts`, by frame */
    bool has_sums, has_other_types, has_varying_weights;
    type_id first_type;
    uint64_t first_weight, sample_count;
};

static void add_without_blanks(struct buffer *out, const char *text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    for (const char *next = buffer_text(&printable); *next; next++)
        if (*next == ' ')
            buffer_add_string(out, ESCAPED_BLANK);
        else
            buffer_add_byte(out, (uint8_t)*next);
}

/* Readers cut "+0x1a40" off a symbol, so code without one is written as simpleperf does it. */
static void add_symbol(struct buffer *out, const struct function *function, const char *module_name)
{
    const char *offset = *module_name && starts_with(function->name, module_name)
                             ? function->name + strlen(module_name)
                             : "";
    if (starts_with(offset, "+0x")) {
        AUTO_FREE char *name = format_string("%s[+%s]", module_name, offset + strlen("+0x"));
        buffer_add_printable(out, name);
        return;
    }
    if (function->name[0] == '(')
        buffer_add_string(out, GLOBAL_SCOPE);
    buffer_add_printable(out, function->name);
    const char *plus = strrchr(function->name, '+');
    if (plus && starts_with(plus, "+0x"))
        buffer_add_string(out, "+0x0");
}

/* Readers tell the kind of code by its module. */
static const char *module_text(const struct profile *profile, const struct function *function)
{
    const char *origin = code_is_interpreted(function->kind)
                             ? function->file
                             : profile->modules.items[function->module].path;
    bool shows_kind = foreign_code_kind(origin, 0) == function->kind;
    if (function->kind == CODE_KERNEL && (!shows_kind || strcmp(origin, "[kernel]") == 0))
        return "[kernel.kallsyms]";
    if (function->kind == CODE_JIT && !shows_kind)
        return "[jit]";
    return *origin ? origin : "[unknown]";
}

static void add_source(struct buffer *out, const struct location *location,
                       const struct function *function)
{
    const char *file = *location->file ? location->file : function->file;
    if (!location->line || !*file)
        return;
    buffer_add_string(out, "  ");
    buffer_add_printable(out, file);
    buffer_printf(out, ":%" PRIu32 "\n", location->line);
}

static void describe_frame(struct buffer *out, const struct writing *writing,
                           const struct frame *frame)
{
    const struct profile *profile = writing->profile;
    for (uint32_t i = frame->location_count; i-- > 0;) {
        const struct function *function = &profile->functions.items[frame->locations[i].function];
        buffer_printf(out, "\t%16" PRIx64 " ", frame->address);
        add_symbol(out, function, profile->modules.items[function->module].name);
        buffer_add_string(out, " (");
        add_without_blanks(out, i ? "inlined" : module_text(profile, function));
        buffer_add_string(out, ")\n");
        if (writing->filters->lines)
            add_source(out, &frame->locations[i], function);
    }
}

static void add_stack(struct writer *writer, stack_id stack)
{
    const struct profile *profile = writer->writing->profile;
    struct buffer *out = &writer->writing->stream->pending;
    vector_resize(&writer->frames, profile->frames.count);
    for (; stack; stack = profile->stacks.items[stack].caller) {
        frame_id frame = profile->stacks.items[stack].frame;
        struct span *span = &writer->frames.items[frame];
        if (!span->size) {
            span->start = writer->texts.size;
            describe_frame(&writer->texts, writer->writing, &profile->frames.items[frame]);
            span->size = writer->texts.size - span->start;
        }
        buffer_add(out, writer->texts.bytes + span->start, span->size);
    }
    buffer_add_byte(out, '\n');
}

/* The importer takes the last word of a line that is like "12:" for the sample's time. */
static void add_without_times(struct buffer *out, const char *text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    const char *next = buffer_text(&printable);
    while (*next) {
        size_t digits = out->bytes[out->size - 1] == ' ' ? strspn(next, "0123456789.") : 0;
        if (digits && next[digits] == ':') {
            buffer_add(out, next, digits);
            buffer_add_string(out, "\\x3a");
            next += digits + 1;
        } else {
            buffer_add_byte(out, (uint8_t)*next++);
        }
    }
}

static void add_fields(struct buffer *out, const struct event_type *type,
                       const struct sample *sample)
{
    struct cursor payload = payload_of_sample(type, sample);
    CLEANUP(buffer_free) struct buffer value = {0};
    for (uint32_t i = 0; sample->payload_size && i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        if (field_is_common(field))
            continue;
        buffer_add_byte(out, ' ');
        if (!type_has_printed_fields(type)) {
            buffer_add_printable(out, field->name);
            buffer_add_byte(out, '=');
        }
        value.size = 0;
        describe_field(&value, field, field_bytes(field, payload));
        add_without_times(out, buffer_text(&value));
    }
}

/* The importer needs a name and ids that are not negative, and takes "#" for a comment. */
static void add_columns(struct writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    struct buffer *out = &writer->writing->stream->pending;
    const struct thread *thread = &profile->threads.items[event->thread];
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    const char *name = thread->name + strspn(thread->name, " ");
    buffer_add_string(out, name[0] == '#' ? "\\x23" : "");
    buffer_add_printable(out, *name ? name + (name[0] == '#') : "[unknown]");
    /* It tells threads apart by their ids alone. */
    buffer_printf(out, " %5d/%-5d ", pid < 0 ? 0 : pid,
                  thread->tid < 0 ? (int32_t)event->thread : thread->tid);
    if (event->cpu >= 0)
        buffer_printf(out, "[%03d] ", event->cpu);
    buffer_printf(out, "%5" PRIu64 ".%09" PRIu64 ": ", event->time / SECOND, event->time % SECOND);
}

/* Other formats allow names that would not be read as one here, such as "2nd-level". */
static void add_event(struct buffer *out, const char *name)
{
    size_t start = out->size;
    add_without_blanks(out, name);
    buffer_add_byte(out, ':');
    if (is_event_column(word_after(buffer_text(out) + start)))
        return;
    out->size = start;
    buffer_add_byte(out, '_');
    add_without_blanks(out, name);
    buffer_add_byte(out, ':');
}

static void write_sample(struct writer *writer, const struct event *event)
{
    const struct event_type *type = &writer->writing->profile->types.items[event->sample.type];
    struct buffer *out = &writer->writing->stream->pending;
    if (!writer->sample_count++) {
        writer->first_type = event->sample.type;
        writer->first_weight = event->sample.weight;
    }
    writer->has_other_types |= event->sample.type != writer->first_type;
    writer->has_varying_weights |= event->sample.weight / 2 > writer->first_weight ||
                                   writer->first_weight / 2 > event->sample.weight;
    add_columns(writer, event);
    /* A period of a clock is read as nanoseconds, so a mere count must not pass for one. */
    if (event->sample.weight != 1 || strcmp(type->unit, UNIT_COUNT) != 0 ||
        !is_clock_event(type->name))
        buffer_printf(out, "%10" PRIu64 " ", event->sample.weight);
    add_event(out, type->name);
    add_fields(out, type, &event->sample);
    buffer_add_byte(out, '\n');
    add_stack(writer, event->sample.stack);
    stream_drain(writer->writing->stream);
}

/* Where the number of samples is real, and not just the weight again, each gets its lines. */
static void write_sum(struct writer *writer, const struct event *event, const struct sum *sum)
{
    const struct event_type *type = &writer->writing->profile->types.items[sum->type];
    bool is_counted =
        sum->samples && sum->samples <= REPEATS_MAX &&
        (sum->samples != sum->weight || sum->samples == 1 || !(type->attributes & TYPE_UNNAMED));
    uint64_t count = is_counted ? sum->samples : 1;
    writer->has_sums |= !event->time;
    struct event sample = {
        .kind = EVENT_SAMPLE, .thread = event->thread, .cpu = CPU_UNKNOWN, .time = event->time};
    sample.sample = (struct sample){.type = sum->type, .stack = sum->stack};
    for (uint64_t i = 0; i < count && sum->weight && !writer->writing->stream->failure; i++) {
        sample.sample.weight = sum->weight / count + (i < sum->weight % count);
        write_sample(writer, &sample);
    }
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, base.sink);
    struct stream *stream = writer->writing->stream;
    if (event->kind == EVENT_SAMPLE) {
        write_sample(writer, event);
    } else if (event->kind == EVENT_SUM) {
        write_sum(writer, event, &event->sum);
    } else if (event->kind == EVENT_CALL_SUM) {
        const struct call_sum *calls = &event->call_sum;
        write_sum(writer, event,
                  &(struct sum){.type = calls->type, .stack = calls->stack, .weight = calls->self});
    } else if (event->kind == EVENT_LOSS) {
        add_columns(writer, event);
        buffer_printf(&stream->pending, LOST_RECORD "%" PRIu64 "\n\n", event->loss.count);
    }
    return !stream->failure || stream_flush(stream, error);
}

static bool finish(struct event_writer *base, struct error *error)
{
    (void)error;
    const struct writer *writer = CONTAINER_OF(base, struct writer, base);
    const struct writing *writing = writer->writing;
    if (!writer->sample_count)
        buffer_add_string(&writing->stream->pending, HEADER_RULE "\n" HEADER_RULE "\n");
    if (writer->has_sums)
        writing_warn(writing, "the input has sums without times, which are all put at time 0");
    if (writer->has_other_types)
        writing_warn(writing, "the Firefox Profiler mixes all events; --event keeps one");
    else if (writer->has_varying_weights)
        writing_warn(writing,
                     "the periods vary, but the Firefox Profiler counts every sample alike");
    return true;
}

static void writer_free(struct event_writer *base)
{
    struct writer *writer = CONTAINER_OF(base, struct writer, base);
    buffer_free(&writer->texts);
    vector_free(&writer->frames);
    free(writer);
}

static struct event_writer *perf_script_writer_new(const struct writing *writing)
{
    struct writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, writer_free};
    writer->writing = writing;
    return &writer->base;
}

const struct format perf_script_format = {
    .name = "perf-script",
    .description = "the text of perf script, for the Firefox Profiler",
    .file_names = {"*.perf"},
    .omits_lines = true,
    .has_every_event = true,
    .recognize = perf_script_recognize,
    .read = perf_script_read,
    .view_flags = VIEW_GROUP_FRAMES,
    .new_writer = perf_script_writer_new,
};
