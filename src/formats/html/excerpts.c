#include "formats/html/excerpts.h"

#include "base/text.h"
#include "formats/html/table.h"
#include "process/source/excerpts.h"
#include "process/source/sources.h"

#include <string.h>

enum {
    LONGEST_LINE = 300,
    MOST_BYTES = 2 << 20,
};

/* For each frame, the shares of every event's stacks that hold it, added up. */
static double *weigh_frames(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    AUTO_FREE double *stacks = allocate(profile->stacks.count, sizeof *stacks);
    vector_for_each (event, &totals->tally->events)
        vector_for_each (entry, &event->entries)
            stacks[entry->stack] += percent_of(entry->measures.weight, event->measures.weight);
    double *frames = allocate(profile->frames.count, sizeof *frames);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        stacks[profile->stacks.items[id].caller] += stacks[id];
        frames[profile->stacks.items[id].frame] += stacks[id];
    }
    return frames;
}

/* Tabs become blanks, or they would be shown as escapes. */
static void add_line(struct buffer *out, const char *before, const char *line)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t size = text_prefix_size(line, LONGEST_LINE);
    for (size_t i = 0; i < size; i++) {
        if (line[i] == '\t')
            buffer_printf(&text, "%*s", (int)(4 - text.size % 4), "");
        else
            buffer_add_byte(&text, (uint8_t)line[i]);
    }
    buffer_add_string(&text, line[size] ? "…" : "");
    page_add_text(out, before, buffer_text(&text));
}

/* Each run of lines is [FIRST, [TEXT, ...]]. It stops where the page's source is full. */
static void add_lines(struct buffer *out, const line_list *lines, size_t limit)
{
    vector_for_each (line, lines) {
        bool is_first = line == lines->items;
        bool continues = !is_first && line[-1].number + 1 == line->number;
        if (!is_first && out->size > limit)
            break;
        if (!continues)
            buffer_printf(out, "%s\n[%u,", is_first ? "" : "]],", line->number);
        add_line(out, continues ? "," : "[", line->text);
    }
    buffer_add_string(out, lines->count ? "]]" : "");
}

static void add_file(struct buffer *out, const struct totals *totals, const struct sources *sources,
                     const struct marked_file *marked, size_t limit)
{
    CLEANUP(source_file_free) struct source_file file = {0};
    CLEANUP(buffer_free) struct buffer note = {0};
    struct error error;
    if (!sources_read(sources, marked->path, &file, &error))
        buffer_printf(&note, "No source: %s. %s", error.cause, error.remedy);
    else if (file.doubt)
        buffer_add_string(&note, file.doubt);
    page_add_text(out, "{\"file\":", marked->path);
    page_add_text(out, ",\"note\":", buffer_text(&note));
    buffer_add_string(out, ",\"excerpts\":[");
    line_list lines = {0};
    excerpt_choose(totals->profile, marked, &file, EXCERPT_FOR_PAGE, &lines);
    add_lines(out, &lines, limit);
    vector_free(&lines);
    buffer_add_string(out, "]}");
}

void page_add_excerpts(struct buffer *out, const struct totals *totals)
{
    AUTO_FREE double *shares = weigh_frames(totals);
    CLEANUP(marked_files_free)
    struct marked_files marked = marked_files_of(totals->profile, shares);
    CLEANUP(sources_free_indirect) struct sources *sources = sources_for_page(totals);
    size_t limit = out->size + MOST_BYTES;
    buffer_add_byte(out, '[');
    for (size_t i = 0; i < marked.files.count && out->size < limit; i++) {
        buffer_add_string(out, i ? ",\n" : "");
        add_file(out, totals, sources, &marked.files.items[i], limit);
    }
    buffer_add_byte(out, ']');
}
