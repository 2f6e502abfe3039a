/* `report --source`: annotated source as plain text. */
#pragma once

#include "analysis/totals.h"

/* Covers each function that find_functions() gives, and the code that is inlined into it. */
bool report_source(struct buffer *out, const struct totals *totals, const char *name,
                   struct error *error);
