#include "formats/perf_script/preamble.h"

#include "base/system.h"
#include "formats/perf_script/frame_line.h"
#include "formats/perf_script/perf_script.h"
#include "formats/perf_script/sample_line.h"
#include "io/line_reader.h"

#include <fnmatch.h>

enum {
    NAME_LENGTH_MAX = 128, /* simpleperf prints the whole name of an application */
    LINES_TO_SURVEY = 2000,
};

/* The value in "# KEY   : VALUE", or NULL. */
static const char *value_of(const char *line, const char *key)
{
    if (!starts_with(line, "# ") || !starts_with(line + 2, key))
        return NULL;
    const char *colon = word_after(line + 2 + strlen(key)).start;
    return *colon == ':' ? word_after(colon + 1).start : NULL;
}

static void take_facts(struct preamble *preamble, const char *line, struct profile *profile)
{
    static const struct property facts[] = {
        {"hostname", PROPERTY_HOST},     {"os release", PROPERTY_KERNEL},
        {"arch", PROPERTY_ARCHITECTURE}, {"nrcpus avail", PROPERTY_CPUS},
        {"cmdline", PROPERTY_COMMAND},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const char *value = value_of(line, facts[i].key);
        if (!value)
            continue;
        size_t length = (size_t)(word_before(value, value + strlen(value)).end - value);
        profile_add_property(profile, facts[i].value,
                             string_pool_add(profile->strings, value, length));
    }
    const char *event = value_of(line, "event");
    if (!event || !starts_with(event, "name = ") || starts_with(event, "name = dummy"))
        return;
    event += strlen("name = ");
    const char *end = strstr(event, ", ");
    preamble->event =
        string_pool_add(profile->strings, event, end ? (size_t)(end - event) : strlen(event));
    preamble->event_count++;
}

bool preamble_take_line(struct preamble *preamble, const char *line, struct profile *profile)
{
    if (line[0] != '#' && !preamble->in_command)
        return false;
    /* A thread's name can start with anything. */
    struct sample_line sample = sample_line_parse(line, false);
    if (sample.has_time && sample.has_ids && word_length(sample.name) < 16) {
        preamble->in_command = false;
        return false;
    }
    if (line[0] != '#')
        return true;
    if (!starts_with(line, "# ") && word_length(sample.event) && sample.has_ids)
        return false;
    preamble->in_command = value_of(line, "cmdline");
    if (profile)
        take_facts(preamble, line, profile);
    return true;
}

bool is_perf_message(const char *line)
{
    static const char *const messages[] = {
        "Warning:",
        "WARNING: *",
        "\\[ perf record: *",
        "Processed * events and lost *",
        "Processed * samples and lost *",
        "Check IO/CPU overload!",
        "* out of order events recorded.",
        "Failed to open *, continuing without symbols",
        "* with build id * not found, continuing without symbols",
        "no symbols found in *",
        "No kallsyms or vmlinux with build-id *",
        "Kernel address maps (/proc/{kallsyms,modules}) *",
        "*addr2line: *",
        "addr2line *: *",
        "BFD: *",
        "unwind: *",
    };
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (fnmatch(messages[i], line, 0) == 0)
            return true;
    return false;
}

/* A line of folded stacks can look like some of the columns, but not like these. */
static bool is_convincing(const char *line, const struct sample_line *sample, const char *rest)
{
    if (word_length(sample->name) > NAME_LENGTH_MAX && !(sample->has_time && sample->has_period))
        return false;
    if (sample->has_time || sample->is_side_band || (sample->has_ids && sample->cpu >= 0))
        return true;
    /* -F comm,tid: a padded name and a number, which is no weight. */
    if (sample->has_ids && sample->name.end == line + 16 && ends_with(line, " ") &&
        !strchr(line, ';'))
        return true;
    if (sample->frame && word_width(line, word_after(sample->frame)) >= 16)
        return true;
    if (rest && rest[0] == '\t' && starts_with_address(rest))
        return true;
    return word_length(sample->event) && (!word_length(sample->text) || sample->is_tracepoint) &&
           !memchr(line, ';', (size_t)(sample->text.start - line));
}

static bool is_indented_frame(const char *line)
{
    return line[0] == '\t' && starts_with_address(line) && word_width(line, word_after(line)) > 16;
}

/* Notes what one more line of text shows. False when the text cannot be perf's. */
static bool survey_line(struct text_layout *layout, const char *line, const char *rest)
{
    struct sample_line sample = sample_line_parse(line, false);
    if (sample.is_side_band) {
        layout->is_perf_script = true;
    } else if (layout->has_sample_lines) {
        bool is_alike = layout->has_times ? sample.has_time : word_length(sample.event) > 0;
        layout->ids_are_padded |= is_alike && !sample.has_ids;
    } else if (is_convincing(line, &sample, rest)) {
        layout->is_perf_script = layout->has_sample_lines = true;
        layout->has_times = sample.has_time;
        layout->has_events = word_length(sample.event);
        layout->ids_are_padded = !sample.has_ids || (!layout->has_times && !layout->has_events);
    }
    return layout->is_perf_script;
}

struct text_layout text_layout_of(struct cursor head)
{
    struct text_layout layout = {0};
    struct preamble preamble = {0};
    head.size = min_u64(head.size, FORMAT_HEAD_SIZE);
    AUTO_FREE char *text = text_of_first_lines(head, LINES_TO_SURVEY + 1);
    char *rest = text;
    for (int count = 0; rest && count < LINES_TO_SURVEY; count++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        if (!rest && layout.has_sample_lines)
            break;
        layout.is_perf_script |= strcmp(line, HEADER_RULE) == 0 || is_indented_frame(line);
        bool belongs_to_frames = line[0] == '\t' || line[0] == '|' ||
                                 (is_source_line(line) && !sample_line_parse(line, false).has_time);
        if (!*word_after(line).start || preamble_take_line(&preamble, line, NULL) ||
            belongs_to_frames || is_perf_message(line))
            continue;
        if (!survey_line(&layout, line, rest))
            break;
    }
    return layout;
}
