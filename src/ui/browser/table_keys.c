/* What the keys do in the table. */
#include "ui/browser/pages.h"
#include "ui/browser/terminal.h"
#include "ui/names.h"

#include <string.h>

const struct row *table_page_row(const struct browser *browser)
{
    const struct table_page *page = &browser->table;
    size_t cursor = page->scroller.cursor;
    return cursor < page->outline.rows.count ? &page->outline.rows.items[cursor] : NULL;
}

static bool go_to_key(struct table_page *page, uint64_t key)
{
    vector_for_each (row, &page->outline.rows)
        if (row->key == key) {
            scroller_jump(&page->scroller, (size_t)(row - page->outline.rows.items));
            return true;
        }
    return false;
}

/* The top row of the group that the cursor is in, or the parent of the cursor's row. */
static size_t row_above(const struct table_page *page, uint32_t below_level)
{
    size_t position = page->scroller.cursor;
    while (position && page->outline.rows.items[position].level >= below_level)
        position--;
    return position;
}

/* The old rows point into a profile that may be gone, but their keys still hold. */
void table_page_refill(struct browser *browser)
{
    struct table_page *page = &browser->table;
    const struct row *row = page->is_pinned ? table_page_row(browser) : NULL;
    uint64_t key = row ? row->key : 0;
    uint64_t top_key = row ? page->outline.rows.items[row_above(page, 1)].key : 0;
    outline_fill(&page->outline, &browser->selection);
    if (!key || !(go_to_key(page, key) || go_to_key(page, top_key))) {
        page->is_pinned = false;
        page->scroller.cursor = 0;
    }
}

static void set_expansion(struct browser *browser, const struct row *row,
                          enum row_expansion expansion)
{
    struct table_page *page = &browser->table;
    map_insert(&page->outline.expansions, row->key)->number = expansion;
    page->is_pinned = true;
    table_page_refill(browser);
    scroller_reveal(&page->scroller, outline_rows_under(&page->outline, page->scroller.cursor));
}

static void expand_all(struct browser *browser, enum row_expansion expansion)
{
    map_free(&browser->table.outline.expansions);
    browser->table.outline.all = expansion;
    table_page_refill(browser);
}

static void show_tab(struct browser *browser, enum tab tab)
{
    struct table_page *page = &browser->table;
    page->outline.tab = tab;
    page->outline.all = EXPANSION_DEFAULT;
    page->outline.filter.size = 0;
    page->scroller.shift = 0;
    page->is_pinned = false;
    table_page_refill(browser);
}

/* From wherever a function is mentioned to its own row. */
static void show_neighbours(struct browser *browser, const struct row *row)
{
    struct table_page *page = &browser->table;
    const struct subject *subject = row->subject;
    bool is_there = page->outline.tab == TAB_FUNCTIONS && !row->level;
    if (!selection_lists(&browser->selection, subject)) {
        browser_tell(browser, "It is outside the zoom; Esc zooms out.");
        return;
    }
    if (!is_there)
        show_tab(browser, TAB_FUNCTIONS);
    if (go_to_key(page, keys_of_subject(&browser->selection, subject).own))
        set_expansion(browser, table_page_row(browser), EXPANSION_OPEN);
}

static struct zoom zoom_to_row(const struct selection *selection, const struct row *row,
                               enum zoom_kind kind)
{
    if (kind == ZOOM_KERNEL)
        return (struct zoom){kind, 0, copy_string("the kernel")};
    const struct subject *subject = row->subject;
    if (kind == ZOOM_THREAD || kind == ZOOM_PROCESS) {
        AUTO_FREE subtotal_list tasks = selection_tasks(selection, kind, subject);
        thread_id thread = subject && tasks.count ? tasks.items[0].example->thread : row->thread;
        return zoom_to_task(selection->profile, thread, kind);
    }
    struct subject_keys keys = keys_of_subject(selection, subject);
    const char *module = module_name_of(selection->profile, subject->caption.function);
    if (kind == ZOOM_MODULE)
        return (struct zoom){kind, keys.module, format_string("module %s", module)};
    return (struct zoom){kind, keys.own, format_string("stacks with %s", subject->caption.name)};
}

static void zoom_in(struct browser *browser, const struct row *row, enum zoom_kind kind)
{
    selection_zoom_in(&browser->selection, zoom_to_row(&browser->selection, row, kind));
    if (browser->table.outline.tab >= TAB_MODULES)
        show_tab(browser, TAB_FUNCTIONS);
    else
        browser_refill(browser);
}

/* As in perf, the key that zooms in also zooms out. */
static void toggle_zoom(struct browser *browser, const struct row *row, enum zoom_kind kind)
{
    if (selection_zoom_out(&browser->selection, kind))
        browser_refill(browser);
    else if (kind == ZOOM_KERNEL || (row && (row->subject || kind <= ZOOM_THREAD)))
        zoom_in(browser, row, kind);
}

static void enter(struct browser *browser, const struct row *row)
{
    enum tab tab = browser->table.outline.tab;
    if (tab == TAB_MODULES)
        zoom_in(browser, row, ZOOM_MODULE);
    else if (!row->subject)
        zoom_in(browser, row, tab == TAB_THREADS ? ZOOM_THREAD : ZOOM_PROCESS);
    else if (row->can_open)
        set_expansion(browser, row, row->is_open ? EXPANSION_CLOSED : EXPANSION_OPEN);
}

/* Undoes the filter, or else the latest zoom. */
static void widen(struct browser *browser)
{
    struct selection *selection = &browser->selection;
    struct table_page *page = &browser->table;
    if (page->outline.filter.size) {
        page->outline.filter.size = 0;
        page->is_pinned = true;
    } else if (selection->zooms.count) {
        selection_zoom_out(selection, vector_last(&selection->zooms)->kind);
    } else {
        browser_tell(browser, "Nothing to zoom out of; q quits.");
        return;
    }
    browser_refill(browser);
}

static void go_left(struct browser *browser, const struct row *row)
{
    struct table_page *page = &browser->table;
    if (row && row->is_open)
        set_expansion(browser, row, EXPANSION_CLOSED);
    else if (row && row->level)
        page->scroller.cursor = row_above(page, row->level);
    else
        widen(browser);
}

static void next_sort(struct browser *browser)
{
    struct outline *outline = &browser->table.outline;
    const struct selection *selection = &browser->selection;
    if (outline->tab == TAB_TREE) {
        browser_tell(browser, "The call tree is always by total.");
        return;
    }
    do
        outline->sort = (outline->sort + 1) % SORT_KEY_COUNT;
    while ((outline->sort == SORT_WAITING && !selection->has_waiting) ||
           (outline->sort == SORT_CALLS && !selection->totals.event->measures.calls));
    browser->table.is_pinned = false;
    table_page_refill(browser);
}

static void start_filter(struct browser *browser)
{
    struct outline *outline = &browser->table.outline;
    if (outline->tab == TAB_TREE)
        show_tab(browser, TAB_FUNCTIONS);
    outline->filter.size = 0;
    browser->prompt = &outline->filter;
    table_page_refill(browser);
}

static bool press_on_row(struct browser *browser, const struct row *row, uint32_t key)
{
    bool is_function = browser->table.outline.tab < TAB_MODULES;
    if (key == KEYS_RIGHT && row->is_open)
        scroller_press(&browser->table.scroller, KEYS_DOWN, browser->table.outline.rows.count);
    else if (key == KEYS_ENTER || key == KEYS_RIGHT || key == '+')
        enter(browser, row);
    else if (key == 'e' && is_function)
        set_expansion(browser, row, row->is_open ? EXPANSION_CLOSED : EXPANSION_DEEP);
    else if (key == '-' && is_function)
        set_expansion(browser, row, EXPANSION_CLOSED);
    else if (key == 'c' && is_function)
        show_neighbours(browser, row);
    else if (key == 'a' && is_function)
        source_page_open(browser, row->subject->caption.function, row->subject->caption.line);
    else if (key == 'A' && is_function)
        source_page_open_instructions(browser, row->subject->caption.function,
                                      row->subject->caption.line);
    else
        return false;
    return true;
}

bool table_page_press(struct browser *browser, uint32_t key)
{
    static const char zoom_keys[] = {[ZOOM_PROCESS] = 'p',
                                     [ZOOM_THREAD] = 't',
                                     [ZOOM_FUNCTION] = 'o',
                                     [ZOOM_MODULE] = 'd',
                                     [ZOOM_KERNEL] = 'k'};
    struct table_page *page = &browser->table;
    const struct row *row = table_page_row(browser);
    const char *zoom = key < 0x80 ? memchr(zoom_keys, (int)key, sizeof zoom_keys) : NULL;
    if (scroller_press(&page->scroller, key, page->outline.rows.count))
        page->is_pinned = page->scroller.cursor;
    else if (key >= '1' && key < '1' + TAB_COUNT)
        show_tab(browser, key - '1');
    else if (zoom)
        toggle_zoom(browser, row, (enum zoom_kind)(zoom - zoom_keys));
    else if (key == KEYS_ESCAPE || key == KEYS_BACKSPACE)
        widen(browser);
    else if (key == KEYS_LEFT)
        go_left(browser, row);
    else if (key == 'E' || key == 'C')
        expand_all(browser, key == 'E' ? EXPANSION_DEEP : EXPANSION_CLOSED);
    else if (key == 's')
        next_sort(browser);
    else if (key == '/')
        start_filter(browser);
    else
        return row && press_on_row(browser, row, key);
    return true;
}
