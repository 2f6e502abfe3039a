#include "formats/perf_script/sample_line.h"

#include "base/system.h"

#include <ctype.h>

#define SIDE_BAND "PERF_RECORD_"

enum {
    NAME_LENGTH_MAX = 15, /* of a thread, in the kernel */
    ID_WIDTH = 5,
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
};

static struct word without_last(struct word word)
{
    return (struct word){word.start, word.end - 1};
}

static bool ends_in_colon(struct word word)
{
    return word_length(word) > 1 && word.end[-1] == ':';
}

static bool parse_id(struct word word, int32_t *id)
{
    uint64_t number = UINT32_MAX;
    bool is_unknown = word_length(word) == 2 && starts_with(word.start, "-1");
    if (!is_unknown && (!word_as_decimal(word, &number) || number > INT32_MAX))
        return false;
    *id = (int32_t)number;
    return true;
}

/* "12/34", or one number, which stands for both. */
static bool parse_ids(struct word word, int32_t *pid, int32_t *tid)
{
    const char *slash = memchr(word.start, '/', word_length(word));
    return parse_id((struct word){word.start, slash ? slash : word.end}, pid) &&
           parse_id((struct word){slash ? slash + 1 : word.start, word.end}, tid);
}

static bool parse_cpu(struct word word, int32_t *cpu)
{
    if (word_length(word) < 3 || word.start[0] != '[' || word.end[-1] != ']')
        return false;
    struct word number = {word.start + 1, word.end - 1};
    *cpu = -1;
    return starts_with(number.start, "-01]") || parse_id(number, cpu);
}

static bool is_numeric_column(struct word word)
{
    int32_t id;
    uint64_t number;
    return word_as_decimal(word, &number) || parse_ids(word, &id, &id) || parse_cpu(word, &id);
}

bool may_be_in_name(const char *line, struct word word)
{
    return word.end - word_after(line).start <= NAME_LENGTH_MAX;
}

static bool is_event(struct word word)
{
    if (!ends_in_colon(word) || word.start[0] == '(')
        return false;
    /* Only a tracepoint's group can start with a digit: "9p:9p_client_req". */
    return isdigit((uint8_t)word.start[0])
               ? isalpha((uint8_t)word.start[1]) && memchr(word.start, ':', word_length(word) - 1)
               : isalpha((uint8_t)word.start[0]) || word.start[0] == '_';
}

bool is_event_column(struct word word)
{
    return is_event(word) && !starts_with(word.start, SIDE_BAND);
}

static bool follows_ids(const char *line, struct word word)
{
    int32_t id;
    struct word before = word_before(line, word.start);
    if (parse_cpu(before, &id))
        before = word_before(line, before.start);
    return memchr(before.start, '/', word_length(before)) && parse_ids(before, &id, &id);
}

/* A time-like word in a tracepoint's text is none, and it comes after the event's colon. */
static struct word find_time(const char *line, uint64_t *time)
{
    struct word found = {line, line};
    bool is_past_event = false;
    for (struct word word = word_after(line); *word.start; word = word_after(word.end)) {
        if (word.end[-1] != ':')
            continue;
        uint64_t value;
        bool is_time = word_as_time(word, &value) && (!is_past_event || follows_ids(line, word));
        if (is_time) {
            found = word;
            *time = value;
        }
        is_past_event = !may_be_in_name(line, word);
        if (is_past_event && word_length(found))
            break;
    }
    return found;
}

static bool is_address(const char *line, struct word word)
{
    uint64_t address;
    if (!word_as_hexadecimal(word, &address))
        return false;
    /* The column of names is as wide, but has no blank before it. */
    size_t width = word_width(line, word);
    return width > ADDRESS_WIDTH || (width == ADDRESS_WIDTH && word_after(line).start < word.start);
}

/* Above 0 if the word is more likely an event than part of a name such as "tmux: server". */
static int event_score(const char *line, struct word word)
{
    struct word next = word_after(word.end);
    size_t plain = strcspn(word.start, ":/-");
    return is_numeric_column(word_before(line, word.start)) + (plain + 1 < word_length(word)) +
           (!*next.start || is_address(line, next));
}

static struct word find_event(const char *line)
{
    struct word found = {line, line};
    int best = 1;
    for (struct word word = word_after(line); *word.start; word = word_after(word.end)) {
        if (is_address(line, word) && !may_be_in_name(line, word))
            break;
        if (!is_event(word))
            continue;
        int score = event_score(line, word);
        if (score > best || (score == best && !word_length(found))) {
            found = word;
            best = score;
        }
        if (!may_be_in_name(line, word))
            break;
    }
    return found;
}

/* Where the columns of a line with neither time nor event end. */
static const char *end_of_columns(const char *line)
{
    struct word word = word_after(line);
    while (*word.start && !is_address(line, word) && !starts_with(word.start, SIDE_BAND))
        word = word_after(word.end);
    return word_before(line, word.start).end;
}

/* Steps over "2024-01-31 12:00:00.000000" and the letters for the processor's mode. */
static struct word before_date_and_mode(const char *line, struct word word)
{
    struct word before = word_before(line, word.start);
    if (word_length(before) == strlen("2024-01-31") && word_consists_of(before, "0123456789-") &&
        word_consists_of(word, "0123456789:.")) {
        word = word_before(line, before.start);
        before = word_before(line, word.start);
    }
    bool is_mode = word_length(word) <= 3 && word_consists_of(word, "KUHGgMESp") &&
                   starts_with(word.end, "   ") &&
                   (is_numeric_column(before) || starts_with(word.end, "     "));
    return is_mode ? before : word;
}

static void parse_leading_columns(const char *line, const char *end, bool ids_are_padded,
                                  struct sample_line *sample)
{
    struct word word = word_before(line, end);
    if (!sample->has_time && word_width(line, word) >= PERIOD_WIDTH &&
        word_as_decimal(word, &sample->period)) {
        sample->has_period = true;
        word = word_before(line, word.start);
    }
    word = before_date_and_mode(line, word);
    int32_t cpu;
    if (parse_cpu(word, &cpu) && (!ids_are_padded || word_length(word) >= strlen("[000]"))) {
        sample->cpu = cpu;
        word = word_before(line, word.start);
    }
    int32_t pid;
    int32_t tid;
    if (parse_ids(word, &pid, &tid) && (!ids_are_padded || word_width(line, word) >= ID_WIDTH)) {
        sample->has_ids = true;
        sample->pid = pid;
        sample->tid = tid;
        word = word_before(line, word.start);
    }
    sample->name = word_length(word) ? (struct word){word_after(line).start, word.end} : word;
}

/* Reads the period and the event that follow a time, and returns where they end. */
static const char *parse_after_time(const char *line, const char *end, struct sample_line *sample)
{
    struct word word = word_after(end);
    struct word next = word_after(word.end);
    if ((is_event(next) || !is_address(line, word)) && word_as_decimal(word, &sample->period)) {
        sample->has_period = true;
        end = word.end;
        word = next;
    }
    if (!is_event_column(word))
        return end;
    sample->event = without_last(word);
    return word.end;
}

size_t event_stem_length(struct word event)
{
    for (const char *colon; (colon = memrchr(event.start, ':', word_length(event)));) {
        if (!word_consists_of((struct word){colon + 1, event.end}, "ukhIGHpPSDWebR"))
            break;
        event.end = colon;
    }
    return word_length(event);
}

/* "sched:sched_switch", but not "cycles:u" or the breakpoint "mem:0x1000". */
static bool is_tracepoint(struct word event)
{
    return memchr(event.start, ':', event_stem_length(event)) && !starts_with(event.start, "mem:");
}

/*
 * A data address, a weight and more can come first, in columns like that of the sampled address,
 * and a branch's target or a physical address can follow. So it is the last one with a symbol.
 */
static const char *find_frame(const char *line, const char *rest, bool is_trace)
{
    const char *named = NULL;
    const char *last = NULL;
    for (struct word word = word_after(rest); *word.start; word = word_after(word.end)) {
        if (named && starts_with(word.start, "=> "))
            break;
        if (!is_address(line, word))
            continue;
        struct word next = word_after(word.end);
        last = word.start;
        if (*next.start && !is_address(line, next) && *next.start != '|')
            named = word.start;
    }
    if (is_trace)
        return named && (!strchr(named, '=') || strstr(named, " (")) ? named : NULL;
    if (last)
        return named ? named : last;
    /* The padding has been lost. */
    uint64_t address;
    struct word first = word_after(rest);
    return word_as_hexadecimal(first, &address) && strstr(rest, " (") ? first.start : NULL;
}

void sample_line_parse_rest(const char *line, const char *rest, struct sample_line *sample)
{
    sample->text.start = word_after(rest).start;
    sample->frame = sample->is_side_band ? NULL : find_frame(line, rest, sample->is_tracepoint);
    const char *text_end = sample->frame ? sample->frame : rest + strlen(rest);
    sample->text.end = word_before(sample->text.start, text_end).end;
}

struct sample_line sample_line_parse(const char *line, bool ids_are_padded)
{
    struct sample_line sample = {.pid = -1, .tid = -1, .cpu = -1, .event = {line, line}};
    struct word anchor = find_time(line, &sample.time);
    sample.has_time = word_length(anchor);
    const char *side_band = sample.has_time ? NULL : strstr(line, SIDE_BAND);
    if (!sample.has_time && !side_band)
        anchor = find_event(line);
    const char *rest = anchor.end;
    if (sample.has_time)
        rest = parse_after_time(line, rest, &sample);
    else if (word_length(anchor))
        sample.event = without_last(anchor);
    else
        rest = anchor.start = end_of_columns(line);
    parse_leading_columns(line, anchor.start, ids_are_padded, &sample);

    if (word_length(sample.event) && !memchr(line, '\t', (size_t)(rest - line)))
        sample.event_width = word_width(line, sample.event);
    sample.is_tracepoint = is_tracepoint(sample.event);
    sample.is_side_band =
        !word_length(sample.event) && starts_with(word_after(rest).start, SIDE_BAND);
    sample_line_parse_rest(line, rest, &sample);
    return sample;
}
