/* The state of the browser, shared by its pages: the table, source, and plain text. */
#pragma once

#include "ui/browser/browser.h"
#include "ui/browser/outline.h"
#include "ui/browser/scroller.h"
#include "ui/report/listing.h"

struct table_page {
    struct outline outline;
    struct scroller scroller;
    bool is_pinned; /* the user has chosen a row, which the cursor follows through updates */
};

/* One function whose source is open, or was before one of its callees was entered. */
struct source_visit {
    uint64_t function; /* key_of_function() */
    struct scroller scroller;
};

struct source_page {
    VECTOR(struct source_visit) visits;
    struct line_costs costs; /* of the last visit */
    listing rows;
    struct buffer search;
};

enum text_kind {
    TEXT_NONE,
    TEXT_HELP,
    TEXT_INFORMATION,
    TEXT_OUTPUT,
};

struct text_page {
    enum text_kind kind;
    struct scroller scroller;
    size_t last_top; /* at which the end is in sight */
    bool follows_end;
};

struct browser {
    const struct live_status *live;
    struct selection selection;
    struct table_page table;
    struct source_page source; /* covers the table while it has visits */
    struct text_page text;     /* covers both */
    struct buffer *prompt;     /* the text that is being typed, or NULL */
    char *message;             /* shown until the next key */
};

/* The parts of the screen that a page fills. A row is negative if there is no room for it. */
struct layout {
    int heading_row, titles_row, detail_row;
    struct area body;
};

void browser_tell(struct browser *browser, const char *format, ...) PRINTF_LIKE(2, 3);
/* Brings the pages up to date with the selection. */
void browser_refill(struct browser *browser);

/* A page's `press` is false for a key that means nothing to it. */

void table_page_refill(struct browser *browser);
void table_page_draw(struct browser *browser, const struct layout *layout);
bool table_page_press(struct browser *browser, uint32_t key);
/* NULL if the table is empty. */
const struct row *table_page_row(const struct browser *browser);

void source_page_open(struct browser *browser, function_id function, uint32_t line);
void source_page_free(struct source_page *page);
void source_page_refill(struct browser *browser);
void source_page_draw(struct browser *browser, const struct layout *layout);
bool source_page_press(struct browser *browser, uint32_t key);

void text_page_open(struct browser *browser, enum text_kind kind);
void text_page_draw(struct browser *browser, const struct layout *layout);
bool text_page_press(struct browser *browser, uint32_t key);
