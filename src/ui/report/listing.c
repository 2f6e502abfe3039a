#include "ui/report/listing.h"

#include "base/text.h"
#include "process/source/excerpts.h"

enum {
    TAB_WIDTH = 8,
    LINE_SIZE_MAX = 1000,
    CONTEXT = 3,
    /* A function is shown whole unless it has a longer stretch than this without a cost. */
    STRETCH_MAX = 30,
};

/* The lines of one file. */
struct section {
    listing *rows;
    const struct line_cost *first, *end;
    struct source_file file;
    uint32_t definition; /* 0 if it is elsewhere or unknown */
    bool is_whole_file;  /* the costs are not those of one function */
};

static void add_row(listing *rows, enum listing_row_kind kind, const char *text)
{
    vector_push(rows, (struct listing_row){.kind = kind, .text = copy_string(text)});
}

static void add_line(struct section *section, uint32_t line, const struct line_cost *cost)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *next = source_file_line(&section->file, line) ?: "";
    for (size_t column = 0; *next && column < LINE_SIZE_MAX;) {
        size_t size = text_prefix_size(next, 1);
        size_t width = *next == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;
        if (*next == '\t' || *next == '\f')
            buffer_printf(&text, "%*s", (int)width, "");
        else
            buffer_add(&text, next, size);
        column += width;
        next += size;
    }
    buffer_add_string(&text, *next ? "..." : "");
    add_row(section->rows, LISTING_LINE, line ? buffer_text(&text) : "(no line information)");
    vector_last(section->rows)->line = line;
    vector_last(section->rows)->cost = cost;
}

/* Lines from `first` up to `end` that have no cost, as far as the file has them. */
static void add_stretch(struct section *section, uint64_t first, uint64_t end, bool may_skip)
{
    end = min_u64(end, (uint64_t)section->file.line_count + 1);
    for (uint64_t line = first; line < end; line++) {
        bool skips = may_skip && end - first > STRETCH_MAX && line == first + CONTEXT;
        bool is_missing = !source_file_line(&section->file, line);
        if ((skips || (may_skip && is_missing)) && vector_last(section->rows)->kind == LISTING_LINE)
            add_row(section->rows, LISTING_SKIPPED, "...");
        if (skips)
            line = end - CONTEXT - 1;
        else if (!is_missing)
            add_line(section, (uint32_t)line, NULL);
    }
}

static void add_lines(struct section *section, enum listing_extent extent)
{
    const struct line_cost *cost = section->first;
    if (!cost->line)
        add_line(section, 0, cost++);
    if (cost == section->end)
        return;
    bool whole = extent == LISTING_WHOLE_FILE && !section->file.keeper;
    bool has_start = section->definition && section->definition <= cost->line;
    uint64_t next = has_start ? section->definition : cost->line - min_u64(cost->line - 1, CONTEXT);
    for (next = whole ? 1 : next; cost < section->end; cost++) {
        add_stretch(section, next, cost->line, !whole);
        add_line(section, cost->line, cost);
        next = (uint64_t)cost->line + 1;
    }
    if (section->is_whole_file && !whole) {
        add_stretch(section, next, UINT64_MAX, true);
        return;
    }
    uint64_t end = has_start
                       ? last_line_of_function(&section->file, section->definition, next - 1) + 1
                       : next + CONTEXT;
    add_stretch(section, next, whole ? UINT64_MAX : end, false);
}

static void add_section(struct section *section, const struct source_finder *sources,
                        enum listing_extent extent)
{
    const char *path = section->first->file;
    struct error error;
    bool wanted = section->end[-1].line;
    bool found = wanted && source_finder_read(sources, path, &section->file, &error);
    if (*path)
        add_row(section->rows, LISTING_FILE, found ? section->file.path : path);
    if (wanted && !found) {
        AUTO_FREE char *reason = format_string("No source: %s.", error.cause);
        add_row(section->rows, LISTING_NOTE, reason);
        if (*error.remedy)
            add_row(section->rows, LISTING_NOTE, error.remedy);
    } else if (section->file.doubt) {
        add_row(section->rows, LISTING_NOTE, section->file.doubt);
    } else if (section->is_whole_file && section->file.keeper) {
        add_row(section->rows, LISTING_NOTE,
                "The file has changed or is not there, so these are only the recorded lines.");
    }
    add_lines(section, extent);
    source_file_free(&section->file);
}

listing listing_of(const struct profile *profile, const struct source_finder *sources,
                   const struct line_costs *costs, enum listing_extent extent)
{
    const struct function *function = &profile->functions.items[costs->function];
    listing rows = {0};
    for (size_t start = 0, end = 0; start < costs->lines.count; start = end) {
        const struct line_cost *first = &costs->lines.items[start];
        while (end < costs->lines.count && costs->lines.items[end].file == first->file)
            end++;
        struct section section = {
            .rows = &rows,
            .first = first,
            .end = first + (end - start),
            .definition = first->file == function->file ? function->line : 0,
            .is_whole_file = !costs->function,
        };
        add_section(&section, sources, start ? LISTING_FUNCTION : extent);
    }
    return rows;
}

void listing_free(listing *rows)
{
    vector_for_each (row, rows)
        free(row->text);
    vector_free(rows);
}

bool check_has_lines(const struct profile *profile, const struct line_costs *costs,
                     struct error *error)
{
    const struct line_cost *hottest = line_costs_hottest(costs);
    if (hottest && hottest->line)
        return true;
    if (!costs->function && hottest)
        return fail(error, "The input has only its name.", "%s has no line numbers", hottest->file);
    const struct function *function = &profile->functions.items[costs->function];
    const char *remedy = "The input has none for this kind of code.";
    if (function->kind == CODE_KERNEL)
        remedy = "Kernel frames have only names.";
    else if (function->kind == CODE_NATIVE && function->module)
        remedy = "Build it with -g, or install its debug information, and record again.";
    return fail(error, remedy, "%s has no line numbers", function->name);
}
