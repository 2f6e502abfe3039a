/* The call tree of `report --tree`. */
#pragma once

#include "analysis/totals.h"

/* Has the branches of analysis/short_tree.h that hold at least 1%, the largest first. */
void tree_table_add(struct buffer *out, const struct totals *totals);
