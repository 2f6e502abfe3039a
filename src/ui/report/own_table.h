/* The table that a report of a Python program leads with: the author's functions and lines. */
#pragma once

#include "analysis/costs/cost_tree.h"

enum own_table_size {
    OWN_TABLE_SHORT, /* for a screen that shows other things too */
    OWN_TABLE_LONG,
};

/* Adds nothing if there is no such code, or it costs little. */
void own_table_add(struct buffer *out, const struct totals *totals, const struct cost_tree *tree,
                   enum own_table_size size);
