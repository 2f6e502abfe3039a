/* The plain text that the tables in text and in Markdown share. */
#pragma once

#include "analysis/comparison/comparison.h"

/* "+12.00%, beyond the noise of 3.10%: from 1.00 s to 1.12 s" */
void describe_overall(struct buffer *text, const struct comparison *comparison);
/* "-55%": the change in percent of the amount itself, and not of the whole. */
void describe_own_change(struct buffer *text, const struct comparison *comparison,
                         const struct amount *amount);
/* "in percent of the total before" */
const char *unit_of_changes(const struct comparison *comparison);
const char *module_shown_for(const struct function_change *function);
