/* The groups of --by, as a table and as JSON. */
#pragma once

#include "analysis/totals.h"
#include "io/json.h"

void group_report_add_table(struct buffer *out, const struct totals *totals);
void group_report_add_json(struct json *json, const struct totals *totals);
