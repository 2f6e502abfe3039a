#include "formats/perf_script/perf_script.h"

#include "base/system.h"
#include "formats/perf_script/call_chain.h"
#include "formats/perf_script/frame_line.h"
#include "formats/perf_script/known_heads.h"
#include "formats/perf_script/preamble.h"
#include "formats/perf_script/sample_line.h"
#include "io/line_reader.h"
#include "perf/core_kinds.h"
#include "perf/off_cpu.h"
#include "profile/field.h"
#include "resolve/offline/reserved_names.h"

#include <fnmatch.h>
#include <inttypes.h>

enum {
    CHAIN_LENGTH_MAX = 1 << 20,
    TRACE_TEXT_MAX = 32 << 10,
    EVENTS_MAX = 8192,
};

enum place {
    BETWEEN_SAMPLES,
    IN_SIDE_BAND,
    AFTER_SAMPLE_LINE,
    IN_CHAIN,
};

struct known_event {
    struct word name;
    size_t width;
    bool has_period;
    type_id type;
};

struct parser {
    struct reading *reading;
    struct line_reader lines;
    struct text_layout layout;
    struct preamble preamble;
    VECTOR(struct known_event) events;
    struct known_heads heads;
    uint64_t sample_count, message_count, stray_frame_count;
    /* What the latest whole lines were like, by which a cut one shows. */
    bool frames_have_modules, samples_have_chains, samples_have_modules;

    /* The sample being read */
    enum place place;
    bool has_time, is_tracepoint, is_padded, has_tabs;
    struct event event;
    struct buffer payload, frame;
    struct call_chain chain;
};

static void parser_free(struct parser *parser)
{
    line_reader_free(&parser->lines);
    vector_free(&parser->events);
    known_heads_free(&parser->heads);
    buffer_free(&parser->payload);
    buffer_free(&parser->frame);
    call_chain_free(&parser->chain);
}

bool perf_script_recognize(struct cursor head)
{
    return text_layout_of(head).is_perf_script;
}

bool is_clock_event(const char *name)
{
    /* The last four are pprof's and our own. */
    static const char *const clocks[] = {
        "cpu-clock*", "task-clock*", (OFF_CPU_EVENT "*"), "wall", "cpu", "time", "delay"};
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        if (fnmatch(clocks[i], name, 0) == 0)
            return true;
    return false;
}

static type_id add_type(struct parser *parser, const struct sample_line *sample, const char *name)
{
    static const struct field text = {
        .name = TRACE_TEXT_FIELD,
        .kind = FIELD_STRING,
        .place = FIELD_AT_OFFSET,
        .size = sizeof(uint32_t),
        .element_size = 1,
    };
    if (!*name && parser->preamble.event_count == 1)
        name = parser->preamble.event;
    AUTO_FREE char *merged = event_name_for_all_cores(name);
    struct event_type type = {
        .name = *merged ? merged : "samples",
        .unit = sample->has_period && is_clock_event(name) ? UNIT_NANOSECONDS : UNIT_COUNT,
        .is_tracepoint = sample->is_tracepoint,
        .fields = &text,
        .field_count = sample->is_tracepoint,
    };
    type.attributes = attributes_by_name(&type);
    return profile_add_type(parser->reading->profile, &type);
}

/*
 * perf pads the events of one recording to one width. So "cycles" and "cycles:u" in columns of
 * different widths were not counted side by side: they are one event, from runs that were joined.
 */
static bool is_from_another_run(const struct known_event *a, const struct known_event *b)
{
    size_t stem = event_stem_length(a->name);
    return a->width && b->width && a->width != b->width && a->has_period == b->has_period &&
           stem == event_stem_length(b->name) && memcmp(a->name.start, b->name.start, stem) == 0 &&
           (stem == word_length(a->name) || stem == word_length(b->name));
}

static type_id type_of(struct parser *parser, const struct sample_line *sample)
{
    size_t length = word_length(sample->event);
    vector_for_each (known, &parser->events)
        if (word_length(known->name) == length && known->has_period == sample->has_period &&
            memcmp(known->name.start, sample->event.start, length) == 0)
            return known->type;
    const char *name =
        string_pool_add(parser->reading->profile->strings, sample->event.start, length);
    struct known_event added = {word_after(name), sample->event_width, sample->has_period,
                                TYPE_UNKNOWN};
    vector_for_each (known, &parser->events) {
        if (added.type != TYPE_UNKNOWN || !is_from_another_run(known, &added))
            continue;
        added.type = known->type;
        reading_warn(parser->reading, "line %" PRIu64 " is from another run; counting %s as %s",
                     parser->lines.number, name, known->name.start);
    }
    if (added.type == TYPE_UNKNOWN)
        added.type = add_type(parser, sample, name);
    vector_push(&parser->events, added);
    return added.type;
}

/* The text does not say what a thread's process is called, so that bears the thread's name. */
static thread_id thread_of(struct profile *profile, const struct sample_line *sample)
{
    const char *name =
        string_pool_add(profile->strings, sample->name.start, word_length(sample->name));
    struct process process = {.pid = sample->pid, .parent_pid = -1, .name = name};
    struct thread thread = {profile_add_process(profile, &process), sample->tid, name};
    return profile_add_thread(profile, &thread);
}

static void add_trace_text(struct parser *parser, const char *text, size_t length)
{
    buffer_add(&parser->payload, text, min_u64(length, TRACE_TEXT_MAX - parser->payload.size));
}

static void open_sample(struct parser *parser, const struct head_meaning *head, uint64_t time,
                        uint64_t weight)
{
    parser->place = AFTER_SAMPLE_LINE;
    parser->is_tracepoint = head->is_tracepoint;
    parser->samples_have_modules = false;
    parser->event.thread = head->thread;
    parser->event.cpu = head->cpu;
    parser->event.time = time;
    parser->event.sample.type = head->type;
    parser->event.sample.weight = weight;
    parser->event.sample.state = head->state;
    parser->payload.size = 0;
    if (head->is_tracepoint)
        buffer_extend(&parser->payload, sizeof(uint32_t));
}

/* `rest` is where the event ends, or NULL. */
static void take_text_and_frame(struct parser *parser, const struct sample_line *sample,
                                const char *rest)
{
    if (sample->is_tracepoint)
        add_trace_text(parser, sample->text.start, word_length(sample->text));
    if (!sample->frame)
        return;
    parser->samples_have_modules = ends_with(sample->frame, ")");
    parser->frame.size = 0;
    buffer_add_string(&parser->frame, sample->frame);
    cut_after_frame(buffer_text(&parser->frame));
    if (rest && !sample->is_tracepoint && strcmp(word_after(rest).start, parser->frame.bytes) == 0)
        call_chain_add(&parser->chain, rest, LINE_SAMPLE_FRAME);
    else
        call_chain_add(&parser->chain, parser->frame.bytes, LINE_FRAME);
}

static void begin_sample(struct parser *parser, const char *line, const struct sample_line *sample)
{
    struct head_meaning head = {
        .thread = thread_of(parser->reading->profile, sample),
        .cpu = sample->cpu,
        .type = type_of(parser, sample),
        .state =
            starts_with(sample->event.start ?: "", OFF_CPU_EVENT) ? STATE_WAITING : STATE_RUNNING,
        .is_tracepoint = sample->is_tracepoint,
    };
    if (sample->has_time)
        known_heads_add(&parser->heads, (struct word){line, line + strlen(line)}, sample, head);
    open_sample(parser, &head, sample->time, sample->has_period ? sample->period : 1);
    parser->has_time = sample->has_time;
    parser->is_padded = line[0] == ' ' || sample->frame;
    take_text_and_frame(parser, sample, NULL);
}

static bool end_sample(struct parser *parser, struct error *error)
{
    enum place place = parser->place;
    parser->place = BETWEEN_SAMPLES;
    if (place != AFTER_SAMPLE_LINE && place != IN_CHAIN)
        return true;
    parser->sample_count++;
    parser->samples_have_chains = place == IN_CHAIN;
    struct event event = parser->event;
    event.sample.stack = call_chain_take_stack(&parser->chain);
    if (!parser->has_time || (event.sample.state == STATE_WAITING && is_off_cpu_sum(event.time))) {
        struct sum sum = {event.sample.type, event.sample.stack, event.sample.weight, 1,
                          event.sample.state};
        event.time = 0;
        event.kind = EVENT_SUM;
        event.sum = sum;
    } else if (parser->is_tracepoint) {
        buffer_add_byte(&parser->payload, '\0');
        uint32_t where = (uint32_t)((parser->payload.size - sizeof where) << 16 | sizeof where);
        memcpy(parser->payload.bytes, &where, sizeof where);
        event.sample.payload = parser->payload.bytes;
        event.sample.payload_size = (uint32_t)parser->payload.size;
    }
    return parser->reading->sink->accept(parser->reading->sink, &event, error);
}

/* Of the records that the --show-...-events options print, only losses matter here. */
static bool take_side_band(struct parser *parser, const struct sample_line *record,
                           struct error *error)
{
    parser->place = IN_SIDE_BAND;
    struct event event = {.kind = EVENT_LOSS, .cpu = record->cpu, .time = record->time};
    event.loss.type = TYPE_UNKNOWN;
    if (!starts_with(record->text.start, LOST_RECORD) ||
        !word_as_decimal(word_after(record->text.start + strlen(LOST_RECORD)), &event.loss.count))
        return true;
    return parser->reading->sink->accept(parser->reading->sink, &event, error);
}

static bool fail_at_line(const struct parser *parser, const char *problem, struct error *error)
{
    return fail(error, "Check that the text is what `perf script` printed, or read its perf.data.",
                "line %" PRIu64 " %s: %.80s", parser->lines.number, problem,
                word_after(parser->lines.line.bytes).start);
}

static void note_frame_style(struct parser *parser, struct word line)
{
    parser->has_tabs = line.start[0] == '\t';
    parser->frames_have_modules = line.end[-1] == ')';
}

static bool take_frame(struct parser *parser, const char *line, struct error *error)
{
    if (parser->place == BETWEEN_SAMPLES || parser->place == IN_SIDE_BAND) {
        if (parser->layout.has_sample_lines) {
            parser->stray_frame_count++;
            return !parser->sample_count || fail_at_line(parser, "is a frame of no sample", error);
        }
        struct sample_line nothing = sample_line_parse("", false);
        begin_sample(parser, "", &nothing);
    }
    /* What looked like a frame at the end of the sample's line was a data address. */
    if (parser->place == AFTER_SAMPLE_LINE)
        parser->chain.links.count = 0;
    parser->place = IN_CHAIN;
    note_frame_style(parser, (struct word){line, line + strlen(line)});
    call_chain_add(&parser->chain, line, parser->has_tabs ? LINE_TABBED_FRAME : LINE_FRAME);
    return parser->chain.links.count <= CHAIN_LENGTH_MAX ||
           fail_at_line(parser, "makes a call chain of over a million frames", error);
}

/* For a line without the tab that perf puts before a frame. A thread can be called "dd". */
static bool is_frame(const struct parser *parser, const char *line, const struct sample_line *as)
{
    if (!starts_with_address(line) || as->has_time || as->is_side_band)
        return false;
    bool looks_like_sample = word_length(as->event) && !ends_with(line, ")");
    if (parser->place == IN_CHAIN)
        return !parser->has_tabs && (parser->has_time || !looks_like_sample);
    return parser->place == AFTER_SAMPLE_LINE &&
           (parser->has_time || (!parser->is_padded && !looks_like_sample));
}

static bool is_sample(const struct parser *parser, const struct sample_line *sample)
{
    const struct text_layout *layout = &parser->layout;
    if (sample->has_time && !word_length(sample->event))
        return !layout->has_events || sample->frame;
    if (word_length(sample->event))
        return sample->has_time || !layout->has_times || sample->has_ids;
    return layout->has_sample_lines && !layout->has_times && !layout->has_events;
}

/* Registers, instructions, source code and the like, which some fields print after a sample. */
static bool is_annotation(const struct parser *parser, const char *line)
{
    if (parser->place == IN_SIDE_BAND)
        return line[0] == '\t';
    return (line[0] == '|' && parser->sample_count + parser->chain.links.count) ||
           (line[0] == ' ' && parser->place == IN_CHAIN && parser->has_tabs);
}

static bool leave_out_cut_line(struct parser *parser)
{
    reading_warn(parser->reading, "the text is cut short in line %" PRIu64, parser->lines.number);
    return true;
}

static bool take_unknown_line(struct parser *parser, const char *line, struct error *error)
{
    if (parser->place == AFTER_SAMPLE_LINE && parser->is_tracepoint) {
        add_trace_text(parser, "\n", 1);
        add_trace_text(parser, line, strlen(line));
        return true;
    }
    return parser->lines.is_unfinished
               ? leave_out_cut_line(parser)
               : fail_at_line(parser, "is neither a sample nor a frame", error);
}

static bool take_unindented_line(struct parser *parser, const char *line, struct error *error)
{
    struct sample_line sample = sample_line_parse(line, parser->layout.ids_are_padded);
    if (is_frame(parser, line, &sample))
        return take_frame(parser, line, error);
    if (!sample.has_time) {
        bool may_be_sample = parser->place == AFTER_SAMPLE_LINE && !parser->has_time &&
                             (sample.frame || word_length(sample.event));
        if (parser->chain.links.count && !may_be_sample && is_source_line(line)) {
            call_chain_add(&parser->chain, line, LINE_SOURCE);
            return true;
        }
        if (is_annotation(parser, line))
            return line[0] == '\t' || end_sample(parser, error);
        if (is_perf_message(line)) {
            parser->message_count++;
            return true;
        }
    }
    if (sample.is_side_band)
        return end_sample(parser, error) && take_side_band(parser, &sample, error);
    if (line[0] == '\t' || !is_sample(parser, &sample))
        return take_unknown_line(parser, line, error);
    if (!end_sample(parser, error))
        return false;
    begin_sample(parser, line, &sample);
    return parser->events.count <= EVENTS_MAX ||
           fail_at_line(parser, "brings more kinds of event than a recording can have", error);
}

/* Whether a last line without an end lacks what the like lines before it had. */
static bool is_cut(const struct parser *parser, const char *line)
{
    if (!parser->lines.is_unfinished)
        return false;
    bool is_closed = ends_with(line, ")") && strstr(line, " (");
    if (parser->place == IN_CHAIN || (parser->place == AFTER_SAMPLE_LINE && line[0] == '\t')) {
        bool is_open = strstr(line, " (") && !strchr(strrchr(line, '('), ')');
        bool is_frame = line[0] == '\t' || (!parser->has_tabs && starts_with_address(line));
        return is_open || (is_frame && parser->frames_have_modules && !is_closed);
    }
    if (parser->place == BETWEEN_SAMPLES && parser->samples_have_chains)
        return !is_closed && !sample_line_parse(line, parser->layout.ids_are_padded).is_side_band;
    return parser->samples_have_modules && !is_closed;
}

static bool take_line(struct parser *parser, const char *line, struct error *error)
{
    if (!line[strspn(line, " \t")])
        return end_sample(parser, error);
    if (preamble_take_line(&parser->preamble, line, parser->reading->profile))
        return true;
    if (is_cut(parser, line))
        return leave_out_cut_line(parser);
    if (line[0] == '\t' && starts_with_address(line))
        return take_frame(parser, line, error);
    return take_unindented_line(parser, line, error);
}

static bool take_known_frame(struct parser *parser, struct word line)
{
    struct call_chain *chain = &parser->chain;
    bool has_tab = line.start[0] == '\t';
    bool is_in_chain = parser->place == IN_CHAIN && chain->links.count < CHAIN_LENGTH_MAX;
    if (!has_tab && is_in_chain && parser->has_tabs)
        return call_chain_add_known(chain, line, LINE_SOURCE);
    bool expects_frame =
        has_tab ? is_in_chain || (parser->place == AFTER_SAMPLE_LINE && !chain->links.count)
                : is_in_chain && parser->has_time;
    if (!expects_frame ||
        !call_chain_add_known(chain, line, has_tab ? LINE_TABBED_FRAME : LINE_FRAME))
        return false;
    parser->place = IN_CHAIN;
    note_frame_style(parser, line);
    return true;
}

/* After a frame with a tab that lay in the input. These need no search for their ends. */
static void take_expected_frames(struct parser *parser)
{
    struct cursor bytes = input_at_hand(parser->lines.input);
    const char *start = (const char *)bytes.bytes;
    struct word rest = {start, start + bytes.size};
    size_t count = call_chain_add_expected(&parser->chain, &rest,
                                           CHAIN_LENGTH_MAX - parser->chain.links.count);
    if (!count)
        return;
    note_frame_style(parser, (struct word){start, rest.start - 1});
    input_consume(parser->lines.input, (size_t)(rest.start - start));
    parser->lines.number += count;
}

/* `bytes` is what the line reader shows, and `line` the same without its end. */
static bool take_known_head(struct parser *parser, const struct cursor *bytes, struct word line,
                            const struct head_parts *parts, const struct head_meaning *head,
                            struct error *error)
{
    if (!end_sample(parser, error))
        return false;
    open_sample(parser, head, parts->time, parts->has_period ? parts->period : 1);
    parser->has_time = true;
    struct word rest = {parts->event_column.end, line.end};
    bool has_rest = word_length(rest) > strlen(" ");
    if (!has_rest ||
        (!head->is_tracepoint && call_chain_add_known(&parser->chain, rest, LINE_SAMPLE_FRAME))) {
        parser->samples_have_modules = line.end[-1] == ')';
        line_reader_pass(&parser->lines, bytes);
        return true;
    }
    const char *copy = line_reader_next(&parser->lines, error);
    if (!copy)
        return false;
    struct sample_line sample = {.is_tracepoint = head->is_tracepoint};
    sample_line_parse_rest(copy, copy + (rest.start - line.start), &sample);
    take_text_and_frame(parser, &sample, copy + (rest.start - line.start));
    return true;
}

/* Takes lines where they lie in the input, for as long as take_line() has seen their like. */
static bool take_known_lines(struct parser *parser, struct error *error)
{
    for (struct cursor bytes;
         !parser->preamble.in_command && line_reader_peek(&parser->lines, &bytes);) {
        const char *start = (const char *)bytes.bytes;
        struct word line = {start, start + length_without_line_end(start, bytes.size)};
        if (!word_length(line) || take_known_frame(parser, line)) {
            line_reader_pass(&parser->lines, &bytes);
            if (!word_length(line) && !end_sample(parser, error))
                return false;
            if (*start == '\t' && *line.end == '\n')
                take_expected_frames(parser);
            continue;
        }
        struct head_parts parts;
        const struct head_meaning *head =
            head_parts_find(line, &parts) ? known_heads_find(&parser->heads, &parts) : NULL;
        if (!head)
            break;
        if (!take_known_head(parser, &bytes, line, &parts, head, error))
            return false;
    }
    return true;
}

bool perf_script_read(struct reading *reading, struct error *error)
{
    struct cursor head;
    if (!input_peek(reading->input, FORMAT_HEAD_SIZE, &head, error))
        return false;
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .lines.input = reading->input,
        .layout = text_layout_of(head),
        .event.kind = EVENT_SAMPLE,
        .chain = {.profile = reading->profile, .keeps_addresses = !reading->only_totals},
    };
    for (char *line; (line = line_reader_next(&parser.lines, error));)
        if (!take_line(&parser, line, error) || !take_known_lines(&parser, error))
            return false;
    if (parser.lines.failed)
        return false;
    if (parser.stray_frame_count)
        reading_warn(reading, "the text starts inside a sample, which is left out");
    if (parser.message_count)
        reading_warn(reading, "skipped %" PRIu64 " of perf's own messages", parser.message_count);
    return end_sample(&parser, error);
}
