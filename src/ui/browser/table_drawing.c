/* How the table looks. */
#include "base/system.h"
#include "base/text.h"
#include "profile/level.h"
#include "ui/browser/pages.h"
#include "ui/names.h"

enum {
    NAME_WIDTH_MIN = 30,
    PLACE_WIDTH_MIN = 10,
    PLACE_WIDTH_MAX = 24,
    INDENT_WIDTH = 2,
    SHORTENED_SIZE_MAX = 2048,
};

/* The widths of the columns before the name; 0 for those that are left out. */
struct columns {
    int self, total, amount, waiting, calls, place;
    int name;               /* what they leave */
    int indent;             /* of one step */
    uint32_t hidden_indent; /* steps */
};

/* A column gets room only if names keep theirs. */
static int claim(int *room, bool wanted, int width)
{
    if (!wanted || *room - width - 1 < NAME_WIDTH_MIN)
        return 0;
    *room -= width + 1;
    return width;
}

static struct columns choose_columns(const struct browser *browser, int width)
{
    const struct selection *selection = &browser->selection;
    const struct totals *totals = &selection->totals;
    enum tab tab = browser->table.outline.tab;
    size_t digits = strlen(count_text(totals->event->measures.calls).text);
    int room = width - SHARE_WIDTH - 1;
    struct columns columns = {0};
    int *first = tab == TAB_TREE || tab >= TAB_PROCESSES ? &columns.total : &columns.self;
    *first = width > 2 * SHARE_WIDTH ? SHARE_WIDTH : 0;
    *(first == &columns.self ? &columns.total : &columns.self) =
        claim(&room, tab < TAB_PROCESSES, SHARE_WIDTH);
    columns.calls = claim(&room, totals->event->measures.calls, (int)max_u64(digits, SHARE_WIDTH));
    columns.waiting =
        claim(&room, selection->has_waiting && selection->states == STATES_ALL, SHARE_WIDTH + 1);
    int place = width / 5 < PLACE_WIDTH_MIN ? PLACE_WIDTH_MIN : width / 5;
    columns.place =
        claim(&room, tab != TAB_MODULES, (int)min_u64((uint64_t)place, PLACE_WIDTH_MAX));
    columns.amount = claim(&room, !browser->live, (int)max_u64(weight_width(totals), SHARE_WIDTH));
    columns.name = room;
    return columns;
}

/* The amount beside the shares is of the one that the table is about. */
static bool counts_self(const struct outline *outline)
{
    return outline->tab != TAB_TREE && outline->sort == SORT_SELF;
}

static void draw_title(struct pen *pen, int width, const char *title, bool sorts)
{
    AUTO_FREE char *text = format_string("%s%s", sorts ? symbol("▾", "*") : "", title);
    if (width)
        pen_cell(pen, width, STYLE_BOLD, text);
}

static void draw_titles(const struct browser *browser, const struct columns *columns, int row)
{
    static const char *const places[TAB_COUNT] = {" Module", " Module", "", " PID", " TID"};
    static const char *const names[TAB_COUNT] = {"Function", "Function", "Module", "Process",
                                                 "Thread"};
    const struct outline *outline = &browser->table.outline;
    const char *amount = totals_are_time(&browser->selection.totals) ? "Time" : "Count";
    enum sort_key sort = outline->sort;
    if (outline->tab == TAB_TREE || (outline->tab >= TAB_PROCESSES && sort == SORT_SELF))
        sort = SORT_TOTAL;
    struct pen pen = pen_at(row);
    draw_title(&pen, columns->self, "Self", sort == SORT_SELF);
    draw_title(&pen, sort == SORT_SELF ? columns->amount : 0, amount, false);
    draw_title(&pen, columns->total, "Total", sort == SORT_TOTAL);
    draw_title(&pen, sort == SORT_SELF ? 0 : columns->amount, amount, false);
    draw_title(&pen, columns->waiting, "Waiting", sort == SORT_WAITING);
    draw_title(&pen, columns->calls, "Calls", sort == SORT_CALLS);
    draw_title(&pen, -columns->place, places[outline->tab], false);
    pen_printf(&pen, STYLE_BOLD, " %s%s", sort == SORT_NAME ? symbol("▾", "*") : " ",
               names[outline->tab]);
}

static void draw_amount(struct pen *pen, const struct totals *totals, int width, uint64_t weight)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (weight)
        describe_weight(&text, totals, weight);
    if (width)
        pen_cell(pen, width, STYLE_PLAIN, buffer_text(&text));
}

static void draw_numbers(struct pen *pen, const struct browser *browser,
                         const struct columns *columns, const struct cost *cost)
{
    const struct totals *totals = &browser->selection.totals;
    bool of_self = counts_self(&browser->table.outline) && columns->self;
    if (columns->self)
        pen_share(pen, cost->self, totals->event->measures.weight);
    draw_amount(pen, totals, of_self ? columns->amount : 0, cost->self);
    if (columns->total)
        pen_share(pen, cost->total, totals->event->measures.weight);
    draw_amount(pen, totals, of_self ? 0 : columns->amount, cost->total);
    if (columns->waiting) {
        pen->column += columns->waiting - SHARE_WIDTH;
        pen_share(pen, cost->waiting, totals->event->measures.weight);
    }
    if (columns->calls)
        pen_cell(pen, columns->calls, STYLE_PLAIN, cost->calls ? count_text(cost->calls).text : "");
}

/* Template arguments go first, then namespaces, since it is the end that tells names apart. */
static char *shortened(const char *name, int width)
{
    if (width_of(name) <= width)
        return copy_string(name);
    CLEANUP(buffer_free) struct buffer text = {0};
    add_short_name(&text, name);
    text.size = min_u64(text.size, SHORTENED_SIZE_MAX);
    const char *whole = buffer_text(&text);
    const char *rest = whole;
    for (const char *next = whole; *next && text_length(rest) + (rest > whole) > (size_t)width;) {
        next += strcspn(next, ".:<(");
        if (starts_with(next, "<...>"))
            next += strlen("<...>");
        else if (*next == '.' || *next == ':')
            rest = next += strspn(next, ".:");
        else
            break;
    }
    return rest == whole || !*rest ? copy_string(whole)
                                   : format_string("%s%s", symbol("…", "~"), rest);
}

static char *place_of(const struct browser *browser, const struct row *row, int width)
{
    const struct profile *profile = browser->selection.profile;
    if (row->subject) {
        const char *module = module_name_of(profile, row->subject->caption.function);
        if (!ends_with(module, ".dll") || width_of(module) < width) {
            struct buffer text = {0};
            buffer_add_byte(&text, ' ');
            add_fitted_module(&text, strcmp(module, "-") == 0 ? "" : module, (size_t)width - 1);
            return buffer_text(&text);
        }
        AUTO_FREE char *assembly = copy_string(module);
        *strrchr(assembly, '.') = '\0';
        AUTO_FREE char *ending = shortened(assembly, width - 1);
        return format_string(" %s", ending);
    }
    int32_t id = browser->table.outline.tab == TAB_THREADS
                     ? profile->threads.items[row->thread].tid
                     : process_of_thread(profile, row->thread)->pid;
    return id < 0 ? copy_string(" -") : format_string(" %d", id);
}

static const char *relation_text(const struct row *row)
{
    if (row->relation == RELATION_CALLER)
        return row->level == 1 ? "called by " : symbol("← ", "<- ");
    return row->level == 1 ? "calls " : symbol("→ ", "-> ");
}

/* Deep in a tree, the indentation that all rows in sight share is left out, and the rest halved. */
static void fit_indentation(struct columns *columns, const struct row *rows, int count)
{
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (int i = 0; i < count; i++) {
        least = (uint32_t)min_u64(least, rows[i].indent);
        most = (uint32_t)max_u64(most, rows[i].indent);
    }
    uint32_t room = (uint32_t)columns->name / 4;
    columns->hidden_indent = most * INDENT_WIDTH > room ? least : 0;
    columns->indent = (most - columns->hidden_indent) * INDENT_WIDTH > room ? 1 : INDENT_WIDTH;
}

static void draw_branch(struct pen *pen, const struct browser *browser,
                        const struct columns *columns, const struct row *row)
{
    int indent = (int)(row->indent - columns->hidden_indent) * columns->indent - pen->skip;
    int most = pen_room(pen) / 2;
    pen->skip = indent < 0 ? -indent : 0;
    pen->column += indent < 0 ? 0 : indent < most ? indent : most;
    pen_write(pen, STYLE_PLAIN, !row->can_open ? "  " : row->is_open ? "- " : "+ ");
    if (row->relation && browser->table.outline.tab == TAB_FUNCTIONS)
        pen_write(pen, STYLE_DIM, relation_text(row));
}

static void draw_name(struct pen *pen, const struct browser *browser, const struct row *row)
{
    const struct caption *caption = row->subject ? &row->subject->caption : NULL;
    unsigned style = caption ? style_of_layer(caption->layer) : STYLE_PLAIN;
    bool shortens = caption && !browser->table.scroller.shift;
    AUTO_FREE char *name = shortens ? shortened(row->name, pen_room(pen)) : copy_string(row->name);
    pen_write(pen, style, name);
    const struct profile *profile = browser->selection.profile;
    const char *process = process_of_thread(profile, row->thread)->name;
    if (*process && process != row->name)
        pen_printf(pen, STYLE_DIM, " in %s", process);
    if (caption && caption->line && browser->table.outline.tab != TAB_MODULES)
        pen_printf(pen, STYLE_PLAIN, " (%s:%u)", base_name(caption->file), caption->line);
    if (row->is_inlined)
        pen_write(pen, STYLE_DIM, " (inlined)");
}

static void draw_row(struct pen pen, const struct browser *browser, const struct columns *columns,
                     const struct row *row)
{
    draw_numbers(&pen, browser, columns, &row->cost);
    AUTO_FREE char *place = place_of(browser, row, columns->place);
    if (columns->place)
        pen_cell(&pen, -columns->place, STYLE_PLAIN, place);
    pen.skip = browser->table.scroller.shift;
    draw_branch(&pen, browser, columns, row);
    draw_name(&pen, browser, row);
}

/* What narrows the view, and the share of the event that it leaves. */
static void describe_narrowing(struct buffer *text, const struct browser *browser)
{
    const struct selection *selection = &browser->selection;
    if (selection->states != STATES_ALL)
        buffer_add_string(text, selection->states == STATES_RUNNING ? "running" : "waiting");
    vector_for_each (zoom, &selection->zooms)
        buffer_printf(text, "%s%s", text->size ? ", " : "", zoom->title);
    uint64_t whole = tally_of_type(selection->tally, selection->shown_type)->measures.weight;
    if (text->size)
        buffer_printf(text, ": %.1f%% of all",
                      percent_of(selection->totals.event->measures.weight, whole));
    const struct buffer *filter = &browser->table.outline.filter;
    if (filter->size)
        buffer_printf(text, "%snames with '%.*s'", text->size ? "; " : "", (int)filter->size,
                      filter->bytes);
}

/* If the room is short, the other tabs give way to the zooms. */
static void draw_heading(const struct browser *browser, int row)
{
    static const char *const names[TAB_COUNT] = {"Functions", "Call tree", "Modules", "Processes",
                                                 "Threads"};
    static const int tabs_width = 62;
    CLEANUP(buffer_free) struct buffer narrowing = {0};
    describe_narrowing(&narrowing, browser);
    struct pen pen = pen_at(row);
    bool shows_all = pen.end > tabs_width + width_of(buffer_text(&narrowing));
    for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
        bool current = tab == browser->table.outline.tab;
        if (current || shows_all)
            pen_printf(&pen, current ? STYLE_REVERSE | STYLE_BOLD : STYLE_PLAIN, " %d %s ", tab + 1,
                       names[tab]);
        else if (!narrowing.size)
            pen_printf(&pen, STYLE_PLAIN, " %d ", tab + 1);
    }
    pen_printf(&pen, STYLE_YELLOW | STYLE_BOLD, " %s", buffer_text(&narrowing));
}

static void draw_detail(const struct browser *browser, const struct row *row, int screen_row)
{
    const struct profile *profile = browser->selection.profile;
    const struct caption *caption = &row->subject->caption;
    CLEANUP(buffer_free) struct buffer place = {0};
    if (browser->table.outline.tab != TAB_MODULES)
        describe_source(&place, profile, caption);
    if (!place.size)
        buffer_add_string(&place,
                          function_origin(profile, &profile->functions.items[caption->function]));
    struct pen pen = pen_at(screen_row);
    pen.skip = browser->table.scroller.shift;
    pen_printf(&pen, STYLE_BOLD, " %s", row->name);
    pen_printf(&pen, STYLE_PLAIN, "  %s", buffer_text(&place));
}

static const char *why_empty(const struct browser *browser)
{
    if (browser->table.outline.filter.size)
        return "No name matches. Esc clears the filter.";
    if (browser->selection.zooms.count)
        return "No sample is inside the zoom. Esc zooms out.";
    if (browser->live && browser->live->awaits_names)
        return "Reading debug information...";
    return browser->live ? "No recent samples: the target is idle." : "No samples with a stack.";
}

void table_page_draw(struct browser *browser, const struct layout *layout)
{
    struct table_page *page = &browser->table;
    struct columns columns = choose_columns(browser, layout->body.width);
    if (layout->heading_row >= 0) {
        draw_heading(browser, layout->heading_row);
        draw_titles(browser, &columns, layout->titles_row);
    }
    int count = scroller_fit(&page->scroller, layout->body, page->outline.rows.count);
    if (count)
        fit_indentation(&columns, &page->outline.rows.items[page->scroller.top], count);
    for (int i = 0; i < count; i++) {
        size_t position = page->scroller.top + (size_t)i;
        int row = layout->body.top + i;
        draw_row(position == page->scroller.cursor ? pen_on_bar(row) : pen_at(row), browser,
                 &columns, &page->outline.rows.items[position]);
    }
    const struct row *row = table_page_row(browser);
    struct pen pen = pen_at(layout->body.top);
    if (!row)
        pen_printf(&pen, STYLE_PLAIN, " %s", why_empty(browser));
    else if (row->subject && layout->detail_row >= 0)
        draw_detail(browser, row, layout->detail_row);
}
