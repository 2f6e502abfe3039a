/* The functions in a text report. Where calls were counted, the columns are those of gprof. */
#pragma once

#include "analysis/totals.h"

/* Every function by its own time, or unless `top` is 0, so many with long names shortened. */
void function_table_add_flat(struct buffer *out, const struct totals *totals, size_t top);
/* Every function by its total, each with its callers and callees. */
void function_table_add_graph(struct buffer *out, const struct totals *totals);
