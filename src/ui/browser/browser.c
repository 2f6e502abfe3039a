#include "ui/browser/browser.h"

#include "base/text.h"
#include "ui/browser/pages.h"
#include "ui/browser/terminal.h"
#include "ui/report/own_table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    PROMPT_SIZE_MAX = 256,
    /* The heights from which the screen has room for more than rows. */
    HEIGHT_WITH_FOOTER = 3,
    HEIGHT_WITH_TITLES = 6,
    HEIGHT_WITH_HEADER = 12,
    HEADER_HEIGHT = 3,
    /* The author's code gets one such part of the screen, if that is room for a function's line. */
    OWN_CODE_PARTS = 4,
    OWN_CODE_HEIGHT_MIN = 5,
};

void browser_free(struct browser *browser)
{
    source_page_free(&browser->source);
    outline_free(&browser->table.outline);
    selection_free(&browser->selection);
    buffer_free(&browser->own_code);
    free(browser->message);
}

void browser_tell(struct browser *browser, const char *format, ...)
{
    free(browser->message);
    va_list arguments;
    va_start(arguments, format);
    browser->message = format_string_list(format, arguments);
    va_end(arguments);
}

void browser_refill(struct browser *browser)
{
    table_page_refill(browser);
    source_page_refill(browser);
    const struct selection *selection = &browser->selection;
    browser->own_code.size = 0;
    if (!browser->live)
        own_table_add(&browser->own_code, &selection->totals, &selection->tree, OWN_TABLE_LONG);
}

bool browser_set_input(struct browser *browser, const struct tally *tally, struct error *error)
{
    bool has_samples = selection_set_input(&browser->selection, tally, error);
    browser_refill(browser);
    return has_samples;
}

static void draw_title(const struct browser *browser)
{
    struct pen pen = pen_on_bar(0);
    const char *state = browser->live ? browser->live->state.bytes : NULL;
    int end = pen.end;
    if (state && width_of(state) + 2 < end) {
        struct pen corner = pen;
        corner.column = pen.end = end - width_of(state) - 2;
        pen_printf(&corner, STYLE_BOLD, " %s", state);
    }
    const char *command = profile_property(browser->selection.profile, PROPERTY_COMMAND);
    pen_write(&pen, STYLE_BOLD, browser->live ? " stackwell top  " : " stackwell report  ");
    pen_write(&pen, STYLE_PLAIN, command ? command : "");
}

static void draw_amount(const struct browser *browser)
{
    const struct totals *totals = &browser->selection.totals;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (browser->live)
        buffer_add_string(&text, totals->type.name);
    else
        describe_amount(&text, totals);
    struct pen pen = pen_at(1);
    pen_printf(&pen, STYLE_PLAIN, " %s", buffer_text(&text));
    text.size = 0;
    describe_layers(&text, totals);
    pen_printf(&pen, STYLE_PLAIN, "%s%s", text.size ? ": " : "", buffer_text(&text));
}

static void draw_trust(const struct browser *browser)
{
    const struct totals *totals = &browser->selection.totals;
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_trust(&text, totals);
    remark_list remarks = browser->selection.remarks;
    bool is_doubtful = totals->complete < 0.99 || totals->tally->lost;
    struct pen pen = pen_at(2);
    pen_printf(&pen, is_doubtful ? STYLE_YELLOW | STYLE_BOLD : STYLE_PLAIN, " %s",
               buffer_text(&text));
    if (browser->live && browser->live->samples.size)
        pen_printf(&pen, STYLE_PLAIN, "; %s", browser->live->samples.bytes);
    if (remarks.count)
        pen_printf(&pen, STYLE_YELLOW, "; %zu %s (press i): %s", remarks.count,
                   remarks.count == 1 ? "note" : "notes", remarks.items[0]);
}

static const char *hints_of(const struct browser *browser)
{
    if (browser->text.kind)
        return "q back";
    if (browser->source.visits.count && vector_last(&browser->source.visits)->shows_instructions)
        return "? help  q back  Tab next hot one  H hottest  Enter follow  / search  a source";
    if (browser->source.visits.count)
        return "? help  q back  Tab next hot line  H hottest  Enter callee  / search  A "
               "instructions";
    if (browser->table.outline.tab >= TAB_MODULES)
        return "? help  q quit  Enter zoom in  Esc zoom out  / filter  s sort";
    if (browser->live)
        return "? help  q quit  f pause  z reset  Enter expand  a source  / filter  s sort  "
               "d module  t thread";
    return "? help  q quit  Enter expand  a source  / filter  s sort  d module  t thread  "
           "p process  Esc zoom out  A instructions";
}

static void draw_footer(const struct browser *browser, int row)
{
    struct pen pen = pen_at(row);
    if (browser->prompt) {
        pen_write(&pen, STYLE_BOLD, browser->source.visits.count ? " Search: " : " Filter: ");
        int excess = width_of(buffer_text(browser->prompt)) + 1 - pen_room(&pen);
        pen.skip = excess > 0 ? excess : 0;
        pen_write(&pen, STYLE_PLAIN, buffer_text(browser->prompt));
        pen_write(&pen, STYLE_REVERSE, " ");
    } else if (browser->message) {
        pen_printf(&pen, STYLE_YELLOW | STYLE_BOLD, " %s", browser->message);
    } else {
        pen = pen_on_bar(row);
        AUTO_FREE char *hints = format_string(" %s", hints_of(browser));
        /* Whole hints or none. */
        for (char *gap = hints + strlen(hints); gap > hints && (int)strlen(hints) > pen.end; gap--)
            if (gap[0] == ' ' && gap[-1] == ' ')
                gap[-1] = '\0';
        pen_write(&pen, STYLE_PLAIN, hints);
    }
}

/* Gives the row below it. */
static int draw_own_code(struct browser *browser, int row, int height)
{
    if (browser->hides_own_code || browser->table.outline.filter.size || browser->text.kind ||
        browser->source.visits.count || height < OWN_CODE_HEIGHT_MIN)
        return row;
    const char *next = buffer_text(&browser->own_code);
    for (int drawn = 0; drawn < height && *(next += strspn(next, "\n")); drawn++) {
        int size = (int)strcspn(next, "\n");
        struct pen pen = pen_at(row++);
        pen_printf(&pen, drawn ? STYLE_PLAIN : STYLE_BOLD, "%.*s", size, next);
        next += size;
    }
    return row;
}

void browser_draw(struct browser *browser)
{
    struct area screen = begin_screen();
    struct layout layout = {-1, -1, -1, screen};
    int bottom = screen.height;
    if (screen.height >= HEIGHT_WITH_FOOTER)
        draw_footer(browser, --bottom);
    if (screen.height >= HEIGHT_WITH_HEADER) {
        draw_title(browser);
        draw_amount(browser);
        draw_trust(browser);
        layout.body.top = draw_own_code(browser, HEADER_HEIGHT, screen.height / OWN_CODE_PARTS);
        layout.detail_row = --bottom;
    }
    if (screen.height >= HEIGHT_WITH_TITLES) {
        layout.heading_row = layout.body.top++;
        layout.titles_row = layout.body.top++;
    }
    layout.body.height = bottom - layout.body.top;
    if (browser->text.kind)
        text_page_draw(browser, &layout);
    else if (browser->source.visits.count)
        source_page_draw(browser, &layout);
    else
        table_page_draw(browser, &layout);
}

static void remove_last_character(struct buffer *text)
{
    size_t length = text_length(buffer_text(text));
    text->size = length ? text_prefix_size(text->bytes, length - 1) : 0;
}

/* The table follows each letter. Source is searched when the word is whole. */
static void type_in_prompt(struct browser *browser, uint32_t key)
{
    struct buffer *text = browser->prompt;
    if (key == KEYS_ESCAPE || key == KEYS_CLEAR_LINE)
        text->size = 0;
    else if (key == KEYS_BACKSPACE)
        remove_last_character(text);
    else if (key >= ' ' && key < KEYS_SPECIAL && text->size < PROMPT_SIZE_MAX)
        buffer_add_utf8(text, key);
    if (key == KEYS_ESCAPE || key == KEYS_ENTER || key == KEYS_UP || key == KEYS_DOWN)
        browser->prompt = NULL;
    if (!browser->source.visits.count) {
        browser->table.is_pinned = false;
        table_page_refill(browser);
    } else if (key == KEYS_ENTER) {
        source_page_press(browser, 'n');
    }
}

static void toggle_filter(struct browser *browser, bool *flag, const char *what)
{
    struct error no_samples;
    *flag = !*flag;
    selection_rebuild(&browser->selection, &no_samples);
    browser_tell(browser, "%s are %s.", what, *flag ? "shown" : "hidden");
}

/* The keys that change what is counted, on whichever page. */
static bool change_selection(struct browser *browser, uint32_t key)
{
    struct selection *selection = &browser->selection;
    if (key == KEYS_TAB || key == KEYS_BACK_TAB) {
        if (!selection_step_event(selection, key == KEYS_TAB ? 1 : -1))
            browser_tell(browser, "No other event has samples.");
    } else if (key == 'I' && !selection->has_interpreter) {
        browser_tell(browser, "There are no frames of an interpreter.");
    } else if (key == 'I') {
        toggle_filter(browser, &selection->filters.all_frames, "The interpreter's own frames");
    } else if (key == 'l') {
        toggle_filter(browser, &selection->filters.lines, "Line numbers");
    } else if (key == 'w' && !selection->has_waiting && selection->states == STATES_ALL) {
        browser_tell(browser, "There is no waiting time. --wall records it.");
    } else if (key == 'w') {
        selection->states = (selection->states + 1) % STATE_CHOICE_COUNT;
        selection_update(selection);
    } else {
        return false;
    }
    browser_refill(browser);
    return true;
}

static enum browser_request press_anywhere(struct browser *browser, uint32_t key)
{
    if (key == 'q' || key == 'Q')
        return REQUEST_QUIT;
    if (browser->live && (key == 'f' || key == 'z'))
        return key == 'f' ? REQUEST_PAUSE : REQUEST_RESET;
    if (key == '?' || key == 'h' || key == KEYS_HELP)
        text_page_open(browser, TEXT_HELP);
    else if (key == 'i')
        text_page_open(browser, TEXT_INFORMATION);
    else if (key == 'y' && browser->own_code.size)
        browser->hides_own_code = !browser->hides_own_code;
    else if (key == 'O' && browser->live && browser->live->has_output)
        text_page_open(browser, TEXT_OUTPUT);
    else if (!change_selection(browser, key))
        browser_tell(browser, "That key does nothing here; ? lists the keys.");
    return REQUEST_NONE;
}

enum browser_request browser_press(struct browser *browser, uint32_t key)
{
    if (key == KEYS_NONE || key == KEYS_QUIT)
        return key == KEYS_QUIT ? REQUEST_QUIT : REQUEST_NONE;
    free(TAKE(browser->message));
    bool taken = true;
    if (browser->prompt)
        type_in_prompt(browser, key);
    else if (browser->text.kind)
        taken = text_page_press(browser, key);
    else if (browser->source.visits.count)
        taken = source_page_press(browser, key);
    else
        taken = table_page_press(browser, key);
    return taken ? REQUEST_NONE : press_anywhere(browser, key);
}

bool browse_recording(const struct filters *filters, const char *symfs, const struct totals *whole,
                      struct error *error)
{
    CLEANUP(browser_free)
    struct browser browser = {.selection.filters = *filters, .source.symfs = symfs};
    if (!browser_set_input(&browser, whole->tally, error) || !terminal_open(error))
        return false;
    do
        browser_draw(&browser);
    while (browser_press(&browser, terminal_wait(-1, -1)) != REQUEST_QUIT);
    terminal_close();
    return true;
}
