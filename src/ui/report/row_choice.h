/* Which functions a report lists, and in what order. A zeroed choice is the report's own. */
#pragma once

#include "analysis/costs/call_graph.h"

enum row_order {
    ORDER_USUAL,
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_CALLS,
};

struct row_choice {
    enum row_order order;
    size_t limit; /* 0 for all */
};

/* Call it before the graph is connected. ORDER_USUAL leaves them as they are. */
void sort_functions(struct call_graph *graph, enum row_order order);

static inline size_t rows_shown(struct row_choice choice, size_t count)
{
    return choice.limit ? (size_t)min_u64(choice.limit, count) : count;
}

/* A line below a table that had `count` rows, if it was cut. */
void add_rows_left_out(struct buffer *out, struct row_choice choice, size_t count);
