/*
 * The text of the Austin profiler: lines of "# key: value", and one line for each sample.
 *
 *     P7;T0:8;/app/job.py:main:12;/app/job.py:step:9 1040
 *
 * The mode says what the number is: microseconds, or bytes of resident memory gained. In the mode
 * "full" there are three: the time, whether the thread was idle, and the memory.
 */
#include "formats/format.h"

#include "base/system.h"
#include "io/line_reader.h"
#include "profile/collection.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/wait.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "symbols/printed_names.h"

#include <errno.h>
#include <inttypes.h>

#define DIGITS "0123456789"
#define MICROSECOND 1000

enum measure {
    MEASURE_TIME, /* of a text without its header */
    MEASURE_WALL,
    MEASURE_CPU,
    MEASURE_MEMORY,
    MEASURE_DECREASE,
    MEASURE_COUNT
};

static const char *const measure_names[MEASURE_COUNT] = {"time", "wall", "cpu", "memory",
                                                         "memory-decrease"};

struct parser {
    struct reading *reading;
    struct line_reader lines;
    enum measure mode;
    type_id types[MEASURE_COUNT]; /* plus one */
    struct string_pool texts;     /* of frames */
    VECTOR(frame_id) frames;      /* by the position of their text */
};

static void parser_free(struct parser *parser)
{
    line_reader_free(&parser->lines);
    string_pool_free(&parser->texts);
    vector_free(&parser->frames);
}

/* Where "P7;T0:8" ends, or NULL. Before 3.6 there is no number of an interpreter. */
static char *after_task(char *line)
{
    size_t digits = *line == 'P' ? strspn(line + 1, DIGITS) : 0;
    if (!digits || !starts_with(line + 1 + digits, ";T"))
        return NULL;
    char *thread = line + 1 + digits + strlen(";T");
    char *end = thread + strspn(thread, DIGITS "abcdefx:");
    return end > thread && (!*end || *end == ';' || *end == ' ') ? end : NULL;
}

static bool austin_recognize(struct cursor head)
{
    AUTO_FREE char *text = head_starts_with_any(head, "#P") ? text_of_head(head) : NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        trim_end(line);
        if (starts_with(line, "# austin: "))
            return true;
        if (!*line || *line == '#')
            continue;
        char *frames = after_task(line);
        /* Austin 2 wrote "function (file);L12", which is plain folded text. */
        if (!frames || *frames == ';')
            return frames && frames[1 + strcspn(frames + 1, ":;")] == ':';
    }
    return false;
}

/* Of austinp: "native@7f1000:symbol:offset", or what austinp-resolve has made of that. */
static bool is_native(const char *file)
{
    static const char *const patterns[] = {
        "*@[0-9a-f]*[0-9a-f]", "*.[chS]", "*.cc", "*.[ch]pp", "*.so", "*.so.*", "*.rs"};
    return !ends_with(file, ".py") && matches_any(file, patterns, COUNT_OF(patterns));
}

/* A file may have a drive, and a C++ function has double colons. */
static char *colon_before_function(char *text)
{
    for (char *next = text + strlen(text); next-- > text;)
        if (*next == ':' && next[1] != ':' && (next == text || next[-1] != ':'))
            return next;
    return NULL;
}

static frame_id make_frame(struct profile *profile, char *text)
{
    if (starts_with(text, ":GC:"))
        return profile_add_collection(profile);
    if (starts_with(text, ":INVALID:") || (*text == ':' && strstr(text, " FRAMES LEFT:")))
        return profile_add_gap(profile, GAP_PYTHON_MISSING);
    char *colon = strrchr(text, ':');
    uint64_t line = 0;
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "-" DIGITS)]) {
        line = strtoull(colon + 1, NULL, 10);
        *colon = '\0';
    }
    colon = colon_before_function(text);
    if (colon)
        *colon = '\0';
    struct function function = {CODE_PYTHON, .name = colon ? colon + 1 : text,
                                .file = colon ? text : ""};
    if (strcmp(function.file, "kernel") == 0 || is_native(function.file)) {
        function.kind = is_native(function.file) ? CODE_NATIVE : CODE_KERNEL;
        function_set_name(&function, printed_name_parts(profile->strings, function.name));
        if (function.kind == CODE_KERNEL || strchr(base_name(function.file), '@'))
            return profile_add_bare_frame(profile,
                                          &(struct function){function.kind, .name = function.name});
    }
    function.name = name_bounded(profile->strings, *function.name ? function.name : "[unknown]");
    return frame_at_line(profile, profile_add_function(profile, &function), NULL,
                         line <= UINT32_MAX ? (uint32_t)line : 0);
}

static bool parse_stack(struct parser *parser, char *rest, stack_id *stack, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    size_t depth = 0;
    for (char *text; (text = strsep(&rest, ";"));) {
        if (!*text)
            continue;
        if (++depth > LEVELS_MAX)
            return fail_too_deep(error);
        uint32_t position = string_pool_position(&parser->texts, text);
        if (position == parser->frames.count)
            vector_push(&parser->frames, make_frame(profile, text));
        *stack = profile_add_stack(profile, *stack, parser->frames.items[position]);
    }
    return true;
}

/* Where the system's id of a thread is not known, Austin gives the address of its pthread. */
static thread_id thread_of(struct profile *profile, const char *task)
{
    char *end;
    struct process process = {(int32_t)min_u64(strtoull(task + 1, &end, 10), INT32_MAX), -1,
                              "python"};
    const char *name = end + strlen(";");
    uint64_t tid = strtoull((strchr(name, ':') ?: name) + 1, &end, 10);
    struct thread thread = {profile_add_process(profile, &process),
                            !*end && tid <= INT32_MAX ? (int32_t)tid : -1, name};
    return profile_add_thread(profile, &thread);
}

static bool pass_on(struct parser *parser, struct event event, enum measure measure, int64_t value,
                    struct error *error)
{
    bool is_time = measure < MEASURE_MEMORY;
    if (!is_time && !value)
        return true;
    measure = value < 0 && !is_time ? MEASURE_DECREASE : measure;
    if (!parser->types[measure]) {
        struct event_type type = {measure_names[measure],
                                  .unit = is_time ? UNIT_NANOSECONDS : UNIT_BYTES};
        type.attributes = attributes_by_name(&type);
        parser->types[measure] = profile_add_type(parser->reading->profile, &type) + 1;
    }
    event.sum.type = parser->types[measure] - 1;
    event.sum.weight = is_time     ? (uint64_t)value * MICROSECOND
                       : value < 0 ? -(uint64_t)value
                                   : (uint64_t)value;
    return parser->reading->sink->accept(parser->reading->sink, &event, error);
}

/* How many there are: 1, 3, or 0 if they are malformed. */
static size_t parse_metrics(const char *text, int64_t metrics[3])
{
    for (size_t count = 1; count <= 3; count++) {
        char *end;
        errno = 0;
        metrics[count - 1] = strtoll(text, &end, 10);
        if (errno || end == text || (*end && *end != ','))
            break;
        if (!*end)
            return count == 2 ? 0 : count;
        text = end + 1;
    }
    return 0;
}

static bool take_sample(struct parser *parser, char *line, struct error *error)
{
    int64_t metrics[3] = {0};
    char *frames = after_task(line);
    char *blank = strrchr(line, ' ');
    size_t count = frames && blank ? parse_metrics(blank + 1, metrics) : 0;
    bool is_time = count == 3 || parser->mode != MEASURE_MEMORY;
    if (!count || (is_time && (uint64_t)metrics[0] > UINT64_MAX / MICROSECOND)) {
        if (!parser->lines.is_unfinished)
            return fail(error, "Keep the program's own output out of it, with `austin -o FILE`.",
                        "line %" PRIu64 " is not a sample of Austin", parser->lines.number);
        reading_warn(parser->reading, "the text is cut short in line %" PRIu64,
                     parser->lines.number);
        return true;
    }
    *frames = *blank = '\0';
    struct event event = {EVENT_SUM, thread_of(parser->reading->profile, line), CPU_UNKNOWN,
                          .sum.samples = 1};
    if (frames < blank && !parse_stack(parser, frames + 1, &event.sum.stack, error))
        return false;
    if (count == 1)
        return pass_on(parser, event, parser->mode, metrics[0], error);
    struct event wall = event;
    wall.sum.state = metrics[1] ? STATE_WAITING : STATE_RUNNING;
    if (metrics[1])
        wall.sum.stack = profile_add_wait(parser->reading->profile, event.sum.stack, WAIT_OTHER);
    return pass_on(parser, wall, MEASURE_WALL, metrics[0], error) &&
           (metrics[1] || pass_on(parser, event, MEASURE_CPU, metrics[0], error)) &&
           pass_on(parser, event, MEASURE_MEMORY, metrics[2], error);
}

static bool take_header(struct parser *parser, const char *line, struct error *error)
{
    struct profile *profile = parser->reading->profile;
    const char *value = strrchr(line, ' ');
    if (starts_with(line, "# duration: ")) {
        profile_add_number(profile, PROPERTY_START, 0);
        profile_add_number(profile, PROPERTY_END, strtoull(value, NULL, 10) * MICROSECOND);
    }
    if (!starts_with(line, "# mode: "))
        return true;
    /* austin-python turns a full sample into its time alone. */
    const char *mode = strcmp(value + 1, "full") == 0 ? measure_names[MEASURE_WALL] : value + 1;
    for (parser->mode = MEASURE_WALL; parser->mode <= MEASURE_MEMORY; parser->mode++)
        if (strcmp(mode, measure_names[parser->mode]) == 0)
            return true;
    return fail(error, "Record in the mode wall, cpu, memory or full.",
                "line %" PRIu64 " has the unknown mode %.40s", parser->lines.number, mode);
}

static bool austin_read(struct reading *reading, struct error *error)
{
    CLEANUP(parser_free) struct parser parser = {reading, .lines.input = reading->input};
    for (char *line; (line = line_reader_next(&parser.lines, error));) {
        trim_end(line);
        if (*line &&
            !(*line == '#' ? take_header(&parser, line, error) : take_sample(&parser, line, error)))
            return false;
    }
    return !parser.lines.failed;
}

const struct format austin_format = {
    .name = "austin",
    .description = "the text of the Austin profiler",
    .recognize = austin_recognize,
    .read = austin_read,
};
