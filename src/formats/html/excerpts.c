#include "formats/html/page.h"

#include "base/text.h"
#include "process/source/excerpts.h"
#include "process/source/finder.h"

#include <string.h>

enum {
    LONGEST_LINE = 300,
    MOST_BYTES = 2 << 20,
};

/* For each frame, the shares of every event's stacks that hold it, added up; -1 if none does. */
static double *weigh_frames(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    AUTO_FREE double *stacks = allocate(profile->stacks.count, sizeof *stacks);
    AUTO_FREE bool *is_used = allocate(profile->stacks.count, sizeof *is_used);
    vector_for_each (event, &totals->tally->events)
        vector_for_each (entry, &event->entries) {
            stacks[entry->stack] += percent_of(entry->measures.weight, event->measures.weight);
            is_used[entry->stack] = true;
        }
    double *frames = allocate(profile->frames.count, sizeof *frames);
    for (size_t id = 0; id < profile->frames.count; id++)
        frames[id] = -1;
    for (size_t id = profile->stacks.count; id-- > 1;) {
        struct stack node = profile->stacks.items[id];
        if (!is_used[id])
            continue;
        is_used[node.caller] = true;
        stacks[node.caller] += stacks[id];
        frames[node.frame] = (frames[node.frame] < 0 ? 0 : frames[node.frame]) + stacks[id];
    }
    return frames;
}

/* Tabs become blanks, or they would be shown as escapes. */
static void add_line(struct json *json, const char *line)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t size = text_prefix_size(line, LONGEST_LINE);
    const char *rest = line;
    for (const char *tab; (tab = memchr(rest, '\t', (size_t)(line + size - rest)));
         rest = tab + 1) {
        buffer_add(&text, rest, (size_t)(tab - rest));
        buffer_add(&text, "    ", 4 - text.size % 4);
    }
    buffer_add(&text, rest, (size_t)(line + size - rest));
    buffer_add_string(&text, line[size] ? "…" : "");
    json_text(json, NULL, buffer_text(&text));
}

/* Each run of lines is [FIRST, [TEXT, ...]]. It stops where the page's source is full. */
static void add_lines(struct json *json, const line_list *lines, size_t limit)
{
    json_rows(json, "excerpts");
    const struct kept_line *items = lines->items;
    for (size_t i = 0; i < lines->count && (!i || json->out->size <= limit);) {
        json_array(json, NULL);
        json_number(json, NULL, items[i].number);
        json_array(json, NULL);
        do
            add_line(json, items[i++].text);
        while (i < lines->count && items[i].number == items[i - 1].number + 1 &&
               json->out->size <= limit);
        json_end(json);
        json_end(json);
    }
    json_end(json);
}

static void add_file(struct json *json, const struct totals *totals,
                     const struct source_finder *sources, const struct marked_file *marked,
                     size_t limit)
{
    CLEANUP(source_file_free) struct source_file file = {0};
    CLEANUP(buffer_free) struct buffer note = {0};
    struct error error;
    if (!source_finder_read(sources, marked->path, &file, &error))
        buffer_printf(&note, "No source: %s. %s", error.cause, error.remedy);
    else if (file.doubt)
        buffer_add_string(&note, file.doubt);
    json_object(json, NULL);
    json_text(json, "file", marked->path);
    json_text(json, "note", buffer_text(&note));
    AUTO_FREE line_list lines = {0};
    excerpt_choose(totals->profile, marked, &file, EXCERPT_FOR_PAGE, &lines);
    add_lines(json, &lines, limit);
    json_end(json);
}

void page_add_excerpts(struct json *json, const struct totals *totals)
{
    AUTO_FREE double *shares = weigh_frames(totals);
    CLEANUP(marked_files_free)
    struct marked_files marked = marked_files_of(totals->profile, shares);
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_PAGE);
    size_t limit = json->out->size + MOST_BYTES;
    json_rows(json, "sources");
    for (size_t i = 0; i < marked.files.count && json->out->size < limit; i++)
        add_file(json, totals, &sources, &marked.files.items[i], limit);
    json_end(json);
}
