/* How the browser and its pages call each other: the table, source, and plain text. */
#pragma once

#include "ui/browser/browser.h"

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
void source_page_open_instructions(struct browser *browser, function_id function, uint32_t line);
void source_page_free(struct source_page *page);
void source_page_refill(struct browser *browser);
void source_page_draw(struct browser *browser, const struct layout *layout);
bool source_page_press(struct browser *browser, uint32_t key);

void text_page_open(struct browser *browser, enum text_kind kind);
void text_page_draw(struct browser *browser, const struct layout *layout);
bool text_page_press(struct browser *browser, uint32_t key);
