/* A function's source with the cost of each line. */
#include "base/text.h"
#include "ui/browser/pages.h"
#include "ui/browser/terminal.h"
#include "ui/names.h"

#include <string.h>

enum {
    LINE_NUMBER_WIDTH = 6,
    WIDTH_WITH_SELF = 50,
};

void source_page_free(struct source_page *page)
{
    vector_free(&page->visits);
    line_costs_free(&page->costs);
    listing_free(&page->rows);
    buffer_free(&page->search);
}

static function_id function_with_key(const struct profile *profile, uint64_t key)
{
    for (function_id id = 1; id < profile->functions.count; id++)
        if (key_of_function(profile, id) == key)
            return id;
    return 0;
}

void source_page_refill(struct browser *browser)
{
    struct source_page *page = &browser->source;
    const struct totals *totals = &browser->selection.totals;
    line_costs_free(&page->costs);
    listing_free(&page->rows);
    if (!page->visits.count)
        return;
    function_id function = function_with_key(totals->profile, vector_last(&page->visits)->function);
    page->costs = line_costs_of(&browser->selection.tree, function, 0);
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    page->rows = listing_of(totals->profile, &sources, &page->costs, LISTING_WHOLE_FILE);
}

static struct scroller *scroller_of(struct source_page *page)
{
    return &vector_last(&page->visits)->scroller;
}

static void go_to_cost(struct source_page *page, const struct line_cost *cost)
{
    vector_for_each (row, &page->rows)
        if (cost && row->cost == cost)
            scroller_jump(scroller_of(page), (size_t)(row - page->rows.items));
}

void source_page_open(struct browser *browser, function_id function, uint32_t line)
{
    struct source_page *page = &browser->source;
    const struct totals *totals = &browser->selection.totals;
    CLEANUP(line_costs_free)
    struct line_costs costs = line_costs_of(&browser->selection.tree, function, 0);
    struct error error;
    if (!check_has_lines(totals->profile, &costs, &error)) {
        browser_tell(browser, "No line numbers. %s", error.remedy);
        return;
    }
    vector_push(&page->visits,
                (struct source_visit){.function = key_of_function(totals->profile, function),
                                      .scroller.height = browser->table.scroller.height});
    source_page_refill(browser);
    const struct line_cost *start = line_costs_hottest(&page->costs);
    vector_for_each (cost, &page->costs.lines)
        start = line && cost->line == line ? cost : start;
    go_to_cost(page, start);
}

static const struct listing_row *current_row(struct source_page *page)
{
    size_t cursor = scroller_of(page)->cursor;
    return cursor < page->rows.count ? &page->rows.items[cursor] : NULL;
}

static bool is_hotter(const struct line_cost *a, const struct line_cost *b)
{
    return a->sum.cost.total != b->sum.cost.total ? a->sum.cost.total > b->sum.cost.total : a < b;
}

/* In the order of cost, as in perf, and round again at the end. */
static void step_through_costs(struct source_page *page, bool to_colder)
{
    const struct listing_row *row = current_row(page);
    const struct line_cost *next = NULL;
    const struct line_cost *first = NULL;
    vector_for_each (cost, &page->costs.lines) {
        if (!first || is_hotter(cost, first) == to_colder)
            first = cost;
        if (row && row->cost && cost != row->cost && is_hotter(row->cost, cost) == to_colder &&
            (!next || is_hotter(cost, next) == to_colder))
            next = cost;
    }
    go_to_cost(page, next ? next : first);
}

static void find_next(struct browser *browser, bool forwards)
{
    struct source_page *page = &browser->source;
    size_t count = page->rows.count;
    for (size_t step = 1; step <= count && page->search.size; step++) {
        size_t position = (scroller_of(page)->cursor + (forwards ? step : count - step)) % count;
        if (strcasestr(page->rows.items[position].text, buffer_text(&page->search))) {
            scroller_jump(scroller_of(page), position);
            return;
        }
    }
    browser_tell(browser, "No line has '%s'.", buffer_text(&page->search));
}

static void enter_callee(struct browser *browser)
{
    const struct listing_row *row = current_row(&browser->source);
    if (row && row->cost && row->cost->callee)
        source_page_open(browser, row->cost->callee, 0);
    else
        browser_tell(browser, "No call was sampled on this line.");
}

bool source_page_press(struct browser *browser, uint32_t key)
{
    struct source_page *page = &browser->source;
    if (key == 'q' || key == KEYS_ESCAPE || key == KEYS_LEFT || key == KEYS_BACKSPACE) {
        page->visits.count--;
        source_page_refill(browser);
    } else if (key == KEYS_TAB || key == KEYS_BACK_TAB) {
        step_through_costs(page, key == KEYS_TAB);
    } else if (key == 'H') {
        go_to_cost(page, line_costs_hottest(&page->costs));
    } else if (key == KEYS_ENTER || key == KEYS_RIGHT) {
        enter_callee(browser);
    } else if (key == '/') {
        page->search.size = 0;
        browser->prompt = &page->search;
    } else if (key == 'n' || key == 'N') {
        find_next(browser, key == 'n');
    } else {
        return scroller_press(scroller_of(page), key, page->rows.count);
    }
    return true;
}

static void draw_row(struct pen pen, const struct totals *totals, const struct listing_row *row,
                     int shift)
{
    if (row->kind == LISTING_FILE || row->kind == LISTING_NOTE) {
        pen.skip = shift;
        pen_printf(&pen, row->kind == LISTING_NOTE ? STYLE_YELLOW : STYLE_BOLD, " %s", row->text);
        return;
    }
    if (pen.end >= WIDTH_WITH_SELF)
        pen_share(&pen, row->cost ? row->cost->sum.cost.self : 0, totals->event->measures.weight);
    pen_share(&pen, row->cost ? row->cost->sum.cost.total : 0, totals->event->measures.weight);
    AUTO_FREE char *number = format_string("%.0u", row->line);
    pen_cell(&pen, LINE_NUMBER_WIDTH, STYLE_DIM, number);
    pen.column++;
    pen.skip = shift;
    pen_write(&pen, row->cost ? STYLE_BOLD : STYLE_PLAIN, row->text);
    CLEANUP(buffer_free) struct buffer callees = {0};
    if (row->cost)
        describe_callees(&callees, totals->profile, row->cost);
    if (!callees.size)
        return;
    pen_printf(&pen, STYLE_DIM, "%s%s %s", *row->text ? "    " : "", symbol("→", "->"),
               buffer_text(&callees));
}

static void draw_heading(const struct browser *browser, const struct layout *layout)
{
    const struct totals *totals = &browser->selection.totals;
    const struct line_costs *costs = &browser->source.costs;
    struct pen pen = pen_at(layout->heading_row);
    CLEANUP(buffer_free) struct buffer name = {0};
    add_short_name(&name, totals->profile->functions.items[costs->function].name);
    pen_printf(&pen, STYLE_REVERSE | STYLE_BOLD, " Source of %s ", buffer_text(&name));
    pen_printf(&pen, STYLE_PLAIN, " self %.2f%%, total %.2f%%",
               percent_of(costs->sum.cost.self, totals->event->measures.weight),
               percent_of(costs->sum.cost.total, totals->event->measures.weight));
    pen = pen_at(layout->titles_row);
    if (pen.end >= WIDTH_WITH_SELF)
        pen_cell(&pen, SHARE_WIDTH, STYLE_BOLD, "Self");
    pen_cell(&pen, SHARE_WIDTH, STYLE_BOLD, "Total");
    pen_cell(&pen, LINE_NUMBER_WIDTH, STYLE_BOLD, "Line");
}

/* The file's path and the notes on it have mostly scrolled out of sight. */
static void draw_detail(const struct source_page *page, size_t cursor, int row)
{
    while (cursor && page->rows.items[cursor].kind != LISTING_FILE)
        cursor--;
    const struct listing_row *file = &page->rows.items[cursor];
    bool has_note = cursor + 1 < page->rows.count && file[1].kind == LISTING_NOTE;
    struct pen pen = pen_at(row);
    if (has_note || file->kind == LISTING_FILE)
        pen_printf(&pen, has_note ? STYLE_YELLOW : STYLE_PLAIN, " %s", file[has_note].text);
}

void source_page_draw(struct browser *browser, const struct layout *layout)
{
    struct source_page *page = &browser->source;
    struct scroller *scroller = scroller_of(page);
    if (!page->rows.count) {
        struct pen pen = pen_at(layout->body.top);
        pen_write(&pen, STYLE_PLAIN, " The function has no samples now.");
        return;
    }
    if (layout->heading_row >= 0)
        draw_heading(browser, layout);
    int count = scroller_fit(scroller, layout->body, page->rows.count);
    for (int i = 0; i < count; i++) {
        size_t position = scroller->top + (size_t)i;
        int row = layout->body.top + i;
        draw_row(position == scroller->cursor ? pen_on_bar(row) : pen_at(row),
                 &browser->selection.totals, &page->rows.items[position], scroller->shift);
    }
    if (layout->detail_row >= 0)
        draw_detail(page, scroller->cursor, layout->detail_row);
}
