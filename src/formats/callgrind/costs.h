/*
 * What a callgrind file says: the cost of each source line, and of each call from a line, with a
 * column for each event.
 *
 * Readers take a function's total to be the sum of the calls to it. So a sample is charged only to
 * the outermost call of each function on its stack, and recursive calls cost nothing.
 */
#pragma once

#include "analysis/totals.h"

#define NO_CALLEE UINT32_MAX

/* Texts are printable and interned. No two have the same file and name, as readers require. */
struct cost_function {
    const char *object, *file, *name;
    uint32_t line;
};

struct column_cost {
    uint64_t column, weight;
};

/* By column. Those that are left out are 0, as most are where there are many events. */
typedef VECTOR(struct column_cost) cost_list;

struct cost_line {
    uint64_t function; /* a position in `functions`, like the callee */
    uint32_t callee, line;
    const char *file;
    uint64_t calls; /* or samples, where calls were not counted */
    cost_list costs;
};

struct cost_column {
    const struct event_type *type;
    const struct event_tally *tally;
};

struct cost_table {
    struct string_pool texts;
    VECTOR(struct cost_column) columns; /* the chosen event first */
    VECTOR(struct cost_function) functions;
    VECTOR(struct cost_line) lines; /* by function */
    bool has_call_counts;
};

/* It borrows the totals. */
struct cost_table cost_table_build(const struct totals *totals);
void cost_table_free(struct cost_table *table);
