/* The source that a page holds: the lines that have a cost, and those around them. */
#pragma once

#include "analysis/totals.h"

/* Adds a JSON list of files, the costliest first, as far as there is room for them. */
void page_add_excerpts(struct buffer *out, const struct totals *totals);
