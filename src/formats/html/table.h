/* The packed tables of numbers in the page's JSON. */
#pragma once

#include "io/json.h"
#include "io/stream.h"

#define TABLE_MOST_COLUMNS 12

struct page_column {
    struct buffer numbers; /* empty while all are the same */
    uint64_t largest;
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
/* `json` writes into the stream. */
void page_table_write(const struct page_table *table, struct json *json, const char *key,
                      struct stream *stream);
