/* A function's source with the cost of each line. */
#include "base/text.h"
#include "ui/browser/pages.h"
#include "ui/browser/terminal.h"
#include "ui/names.h"
#include "ui/report/instruction_listing.h"
#include "ui/report/listing_text.h"

#include <inttypes.h>
#include <string.h>

enum {
    LINE_NUMBER_WIDTH = 6,
    ADDRESS_WIDTH = 8,
    WIDTH_WITH_SELF = 50,
    WIDTH_WITH_SAMPLED = 70,
};

void source_page_free(struct source_page *page)
{
    vector_free(&page->visits);
    line_costs_free(&page->costs);
    listing_free(&page->rows);
    annotations_free(&page->annotations);
    disk_code_free(&page->disk);
    buffer_free(&page->search);
}

static function_id function_with_key(const struct profile *profile, uint64_t key)
{
    for (function_id id = 1; id < profile->functions.count; id++)
        if (key_of_function(profile, id) == key)
            return id;
    return 0;
}

/* Takes the text, which may be NULL or empty. */
static void add_remark(listing *rows, enum listing_row_kind kind, char *text)
{
    if (text && *text)
        vector_push(rows, (struct listing_row){kind, .text = text});
    else
        free(text);
}

static bool list_instructions(struct browser *browser, function_id function,
                              const struct source_finder *sources, struct error *error)
{
    struct source_page *page = &browser->source;
    const struct totals *totals = &browser->selection.totals;
    const struct cost_tree *tree = &browser->selection.tree;
    if (!page->disk.supplier.find)
        page->disk = disk_code_new(page->symfs);
    page->annotations = annotations_of(tree, &function, 1, &page->disk.supplier);
    if (!check_has_instructions(totals, function, &page->annotations, error))
        return false;
    vector_for_each (piece, &page->annotations.list) {
        if (!annotation_list(piece, tree, (struct annotation_style){.whole_up_to = SIZE_MAX},
                             error))
            return false;
        add_remark(&page->rows, LISTING_FILE, title_of_function(totals->profile, piece->host, 0));
        add_remark(&page->rows, LISTING_NOTE, copy_string(annotation_caveat(piece, &totals->type)));
        listing_add_instructions(&page->rows, sources, piece);
    }
    add_remark(&page->rows, LISTING_NOTE, note_on_missing_code(totals, &page->annotations));
    return true;
}

static bool fill(struct browser *browser, struct error *error)
{
    struct source_page *page = &browser->source;
    const struct totals *totals = &browser->selection.totals;
    line_costs_free(&page->costs);
    listing_free(&page->rows);
    annotations_free(&page->annotations);
    if (!page->visits.count)
        return true;
    function_id function = function_with_key(totals->profile, vector_last(&page->visits)->function);
    page->costs = line_costs_of(&browser->selection.tree, function, 0);
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    if (vector_last(&page->visits)->shows_instructions)
        return list_instructions(browser, function, &sources, error);
    page->rows = listing_of(totals->profile, &sources, &page->costs, LISTING_WHOLE_FILE);
    return true;
}

void source_page_refill(struct browser *browser)
{
    fill(browser, &(struct error){0});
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

/* Where a place is in the function's own source, also if other code is inlined there. */
static uint32_t own_line_of(const struct listing_row *row)
{
    return row->annotated->own_line ?: row->annotated->cost.line;
}

/* Of those from a line, if that has any. */
static const struct line_cost *hottest_instruction(const struct source_page *page, uint32_t line)
{
    const struct line_cost *hottest = NULL;
    uint32_t present_line = 0;
    vector_for_each (row, &page->rows) {
        if (row->kind == LISTING_PLACE)
            present_line = own_line_of(row);
        if (row->cost && (!line || line == present_line) &&
            (!hottest || is_hotter(row->cost, hottest)))
            hottest = row->cost;
    }
    return hottest || !line ? hottest : hottest_instruction(page, 0);
}

void source_page_open_instructions(struct browser *browser, function_id function, uint32_t line)
{
    struct source_page *page = &browser->source;
    uint64_t key = key_of_function(browser->selection.totals.profile, function);
    vector_push(&page->visits,
                (struct source_visit){key, .shows_instructions = true,
                                      .scroller.height = browser->table.scroller.height});
    struct error error;
    if (fill(browser, &error)) {
        go_to_cost(page, hottest_instruction(page, line));
        return;
    }
    page->visits.count--;
    source_page_refill(browser);
    browser_tell(browser, "No instructions: %s. %s", error.cause, error.remedy);
}

/* Source and instructions take each other's place, at the same line. */
static void switch_view(struct browser *browser, bool to_instructions)
{
    struct source_page *page = &browser->source;
    const struct listing_row *row = current_row(page);
    while (row && row->kind == LISTING_INSTRUCTION && row > page->rows.items)
        row--;
    uint32_t line = !row ? 0 : row->kind == LISTING_PLACE ? own_line_of(row) : row->line;
    size_t count = page->visits.count;
    (to_instructions ? source_page_open_instructions
                     : source_page_open)(browser, page->costs.function, line);
    if (page->visits.count > count)
        page->visits.items[count - 1] = page->visits.items[--page->visits.count];
}

/* In the order of cost, as in perf, and round again at the end. */
static void step_through_costs(struct source_page *page, bool to_colder)
{
    const struct listing_row *row = current_row(page);
    const struct line_cost *next = NULL;
    const struct line_cost *first = NULL;
    vector_for_each (other, &page->rows) {
        const struct line_cost *cost = other->cost;
        if (!cost)
            continue;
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

static void follow_branch(struct source_page *page, const struct listing_row *branch)
{
    vector_for_each (row, &page->rows)
        if (row->kind == LISTING_INSTRUCTION && row->annotation == branch->annotation &&
            row->annotated->label == branch->annotated->target)
            scroller_jump(scroller_of(page), (size_t)(row - page->rows.items));
}

static void enter_callee(struct browser *browser)
{
    const struct listing_row *row = current_row(&browser->source);
    if (row && row->annotated && row->annotated->has_target)
        follow_branch(&browser->source, row);
    else if (row && row->cost && row->cost->callee)
        (row->annotated ? source_page_open_instructions : source_page_open)(browser,
                                                                            row->cost->callee, 0);
    else
        browser_tell(browser, "No call was sampled on this line.");
}

bool source_page_press(struct browser *browser, uint32_t key)
{
    struct source_page *page = &browser->source;
    bool shows_instructions = vector_last(&page->visits)->shows_instructions;
    if (key == 'q' || key == KEYS_ESCAPE || key == KEYS_LEFT || key == KEYS_BACKSPACE) {
        page->visits.count--;
        source_page_refill(browser);
    } else if (key == KEYS_TAB || key == KEYS_BACK_TAB) {
        step_through_costs(page, key == KEYS_TAB);
    } else if (key == 'H') {
        go_to_cost(page, shows_instructions ? hottest_instruction(page, 0)
                                            : line_costs_hottest(&page->costs));
    } else if (key == (shows_instructions ? 'a' : 'A')) {
        switch_view(browser, !shows_instructions);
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
    const struct annotation_row *instruction = row->annotated;
    if (instruction && pen.end >= WIDTH_WITH_SAMPLED)
        pen_share(&pen, instruction->sampled, row->annotation->sampled);
    if (pen.end >= WIDTH_WITH_SELF)
        pen_share(&pen, row->cost ? row->cost->sum.cost.self : 0, totals->event->measures.weight);
    pen_share(&pen, row->cost ? row->cost->sum.cost.total : 0, totals->event->measures.weight);
    AUTO_FREE char *number = instruction ? format_string("%" PRIx64, instruction->label)
                                         : format_string("%.0u", row->line);
    if (row->kind != LISTING_PLACE) {
        pen_cell(&pen, instruction ? ADDRESS_WIDTH : LINE_NUMBER_WIDTH, STYLE_DIM, number);
        pen_write(&pen, STYLE_DIM, !instruction ? " " : instruction->is_target ? "> " : "  ");
    }
    pen.skip = shift;
    pen_write(&pen,
              row->cost                    ? STYLE_BOLD
              : row->kind == LISTING_PLACE ? STYLE_CYAN
                                           : STYLE_PLAIN,
              row->text);
    CLEANUP(buffer_free) struct buffer callees = {0};
    if (row->cost && !(instruction && instruction->names_callee))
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
    bool shows_instructions = vector_last(&browser->source.visits)->shows_instructions;
    pen_printf(&pen, STYLE_REVERSE | STYLE_BOLD, " %s of %s ",
               shows_instructions ? "Instructions" : "Source", buffer_text(&name));
    pen_printf(&pen, STYLE_PLAIN, " self %.2f%%, total %.2f%%",
               percent_of(costs->sum.cost.self, totals->event->measures.weight),
               percent_of(costs->sum.cost.total, totals->event->measures.weight));
    pen = pen_at(layout->titles_row);
    if (shows_instructions && pen.end >= WIDTH_WITH_SAMPLED)
        pen_cell(&pen, SHARE_WIDTH, STYLE_BOLD, "Sampled");
    if (pen.end >= WIDTH_WITH_SELF)
        pen_cell(&pen, SHARE_WIDTH, STYLE_BOLD, "Self");
    pen_cell(&pen, SHARE_WIDTH, STYLE_BOLD, "Total");
    pen_cell(&pen, shows_instructions ? ADDRESS_WIDTH : LINE_NUMBER_WIDTH, STYLE_BOLD,
             shows_instructions ? "Address" : "Line");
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
