/* The two forms that data takes in the page's JSON: text, and packed tables of numbers. */
#pragma once

#include "base/buffer.h"
#include "io/stream.h"

/* Adds `before`, and then the text as a string that shows control characters as escapes. */
void page_add_text(struct buffer *out, const char *before, const char *text);

#define TABLE_MOST_COLUMNS 8

struct page_column {
    struct buffer numbers;
    uint64_t smallest, largest;
};

/* web/page/unpack.js reads it. Zeroed and with its names set, it is empty. */
struct page_table {
    const char *names[TABLE_MOST_COLUMNS];
    struct page_column columns[TABLE_MOST_COLUMNS];
    size_t count;
};

void page_table_free(struct page_table *table);

/* There is a value for each name. */
void page_table_add_row(struct page_table *table, const uint64_t *values);
void page_table_write(const struct page_table *table, const char *before, struct stream *stream);
