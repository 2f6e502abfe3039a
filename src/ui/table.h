/*
 * A table in plain text. Add all columns, and then the cells row by row. A column is as wide as its
 * widest cell, and all text is escaped when it is written. A zeroed table is empty.
 */
#pragma once

#include "analysis/totals.h"

enum alignment {
    ALIGN_LEFT,
    ALIGN_RIGHT,
};

struct table {
    VECTOR(struct table_column) columns;
    struct buffer cells; /* the titles come first; each is after a NUL */
    size_t cell_count;
    struct buffer weight; /* room to spell one */
    int weight_width;
};

void table_column(struct table *table, const char *title, enum alignment alignment);
/* Starts the next cell, whose text the caller adds to the buffer that is returned. */
struct buffer *table_cell(struct table *table);
/* A cell with a share of the whole. */
void table_share(struct table *table, const struct totals *totals, uint64_t weight);
/* A cell with a share and its weight, and a column for such cells. */
void table_amount(struct table *table, const struct totals *totals, uint64_t weight);
void table_amount_column(struct table *table, const char *title);
/* A cell with the name of a module, shortened if need be. */
void table_module(struct table *table, const char *name);
void table_blank_row(struct table *table);

/* Appends a blank line and the table, unless it has no rows. Frees it. */
void table_finish(struct table *table, struct buffer *out);
