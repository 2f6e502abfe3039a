/* The functions in a text report. Where calls were counted, the columns are those of gprof. The
 * graph is that of the totals, and its order may change. */
#pragma once

#include "ui/report/row_choice.h"

/* The usual order is by their own time. */
void function_table_add_flat(struct buffer *out, const struct totals *totals,
                             struct call_graph *graph, struct row_choice rows);
/* The first so many of those that have a cost of their own, with long names shortened. */
void function_table_add_short(struct buffer *out, const struct totals *totals,
                              const struct call_graph *graph, size_t top);
/* Each with its callers and callees. The usual order is by their totals. */
void function_table_add_graph(struct buffer *out, const struct totals *totals,
                              struct call_graph *graph, struct row_choice rows);
