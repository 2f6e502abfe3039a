#include "formats/html/excerpts.h"

#include "base/text.h"
#include "formats/html/table.h"
#include "process/sources.h"

#include <string.h>

/* web/page/source_view.js lists lines by the first three too. */
enum {
    LINES_AROUND = 3,
    LONGEST_STRETCH = 40, /* between two marked lines of a function, for it to be kept whole */
    LINES_OF_BODY = 20,   /* for a function of which only the first line is known */
    LONGEST_LINE = 300,
    MOST_BYTES = 2 << 20,
};

/* A line that is on some stack. */
struct mark {
    const char *file;
    function_id function;
    uint32_t line;
    double share;
};

typedef VECTOR(struct mark) mark_list;

struct marked_file {
    const struct mark *marks; /* by function and line */
    size_t count;
    double share; /* the largest */
};

typedef VECTOR(struct marked_file) file_list;

/* For each frame, the shares of every event's stacks that hold it, added up. */
static double *weigh_frames(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    AUTO_FREE double *stacks = allocate(profile->stacks.count, sizeof *stacks);
    vector_for_each (event, &totals->tally->events)
        vector_for_each (entry, &event->entries)
            stacks[entry->stack] += percent_of(entry->weight, event->weight);
    double *frames = allocate(profile->frames.count, sizeof *frames);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        stacks[profile->stacks.items[id].caller] += stacks[id];
        frames[profile->stacks.items[id].frame] += stacks[id];
    }
    return frames;
}

static void mark_location(mark_list *marks, const struct function *function,
                          const struct location *location, double share)
{
    const char *file = *location->file ? location->file : function->file;
    if (*file && location->line)
        vector_push(marks, (struct mark){file, location->function, location->line, share});
    if (*function->file && function->line)
        vector_push(marks,
                    (struct mark){function->file, location->function, function->line, share});
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left;
    const struct mark *b = right;
    if (a->file != b->file)
        return compare_u64((uintptr_t)a->file, (uintptr_t)b->file);
    return a->function != b->function ? compare_u64(a->function, b->function)
                                      : compare_u64(a->line, b->line);
}

static void find_marks(const struct totals *totals, mark_list *marks)
{
    const struct profile *profile = totals->profile;
    AUTO_FREE double *shares = weigh_frames(totals);
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        for (uint32_t i = 0; i < frame->location_count; i++)
            mark_location(marks, &profile->functions.items[frame->locations[i].function],
                          &frame->locations[i], shares[id]);
    }
    vector_sort(marks, compare_marks);
}

static int compare_files(const void *left, const void *right)
{
    const struct marked_file *a = left;
    const struct marked_file *b = right;
    int order = (a->share < b->share) - (a->share > b->share);
    return order ? order : strcmp(a->marks->file, b->marks->file);
}

static void group_by_file(const mark_list *marks, file_list *files)
{
    vector_for_each (mark, marks) {
        if (!files->count || vector_last(files)->marks->file != mark->file)
            vector_push(files, (struct marked_file){.marks = mark});
        struct marked_file *file = vector_last(files);
        file->count++;
        file->share = mark->share > file->share ? mark->share : file->share;
    }
    vector_sort(files, compare_files);
}

/* By line number. The first item and the one after the last line stay false. */
static bool *choose_lines(const struct marked_file *file, size_t line_count)
{
    bool *chosen = allocate(line_count + 2, sizeof *chosen);
    const struct mark *first = file->marks; /* of the function */
    for (size_t i = 0; i < file->count; i++) {
        const struct mark *mark = &file->marks[i];
        bool is_last = i + 1 == file->count || mark[1].function != mark->function;
        first = first->function == mark->function ? first : mark;
        uint64_t to = (uint64_t)mark->line + LINES_AROUND;
        if (!is_last && mark[1].line - mark->line <= LONGEST_STRETCH)
            to = mark[1].line;
        else if (is_last && first->line == mark->line)
            to += LINES_OF_BODY;
        uint64_t from = max_u64(mark->line, LINES_AROUND + 1) - LINES_AROUND;
        for (uint64_t line = from; line <= min_u64(to, line_count); line++)
            chosen[line] = true;
    }
    return chosen;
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

static void add_lines(struct buffer *out, const struct marked_file *marked,
                      const struct source_file *file)
{
    AUTO_FREE bool *chosen = choose_lines(marked, file->lines.count);
    const char *separator = "";
    for (size_t line = 1; line <= file->lines.count; line++) {
        if (!chosen[line])
            continue;
        if (!chosen[line - 1])
            buffer_printf(out, "%s\n[%zu,", separator, line);
        add_line(out, chosen[line - 1] ? "," : "[", file->lines.items[line - 1]);
        buffer_add_string(out, chosen[line + 1] ? "" : "]]");
        separator = ",";
    }
}

static void add_file(struct buffer *out, const struct sources *sources,
                     const struct marked_file *marked)
{
    CLEANUP(source_file_free) struct source_file file = {0};
    CLEANUP(buffer_free) struct buffer note = {0};
    struct error error;
    if (!sources_read(sources, marked->marks->file, &file, &error))
        buffer_printf(&note, "No source: %s. %s", error.cause, error.remedy);
    else if (file.changed)
        buffer_add_string(&note, "The file has changed since the recording began, so its lines "
                                 "may have moved.");
    page_add_text(out, "{\"file\":", marked->marks->file);
    page_add_text(out, ",\"note\":", buffer_text(&note));
    buffer_add_string(out, ",\"excerpts\":[");
    add_lines(out, marked, &file);
    buffer_add_string(out, "]}");
}

void page_add_excerpts(struct buffer *out, const struct totals *totals)
{
    mark_list marks = {0};
    file_list files = {0};
    find_marks(totals, &marks);
    group_by_file(&marks, &files);
    CLEANUP(sources_free_indirect) struct sources *sources = sources_new(totals);
    size_t start = out->size;
    buffer_add_byte(out, '[');
    for (size_t i = 0; i < files.count && out->size - start < MOST_BYTES; i++) {
        buffer_add_string(out, i ? ",\n" : "");
        add_file(out, sources, &files.items[i]);
    }
    buffer_add_byte(out, ']');
    vector_free(&files);
    vector_free(&marks);
}
