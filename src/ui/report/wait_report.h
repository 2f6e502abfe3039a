/* The parts of reports that are about waiting. Each adds nothing if no thread has waited. */
#pragma once

#include "analysis/totals.h"
#include "io/json.h"

/* "running 31.0%, sleep 40.2%, lock 28.8%" */
void describe_states(struct buffer *text, const struct totals *totals);
/* A table of who has waited for what. */
void wait_report_add_table(struct buffer *out, const struct totals *totals, size_t row_limit);
/* The lists "states" and "waits". */
void wait_report_add_json(struct json *json, const struct totals *totals);
