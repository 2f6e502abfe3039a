/* The source that a page holds: the lines that have a cost, and those around them. */
#pragma once

#include "analysis/totals.h"
#include "io/json.h"

/* Adds a JSON list of files, the costliest first, as far as there is room for them. */
void page_add_excerpts(struct json *json, const struct totals *totals);
