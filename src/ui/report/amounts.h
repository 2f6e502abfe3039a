/* The columns of a text report that give a share of the whole, and the amount that it is. */
#pragma once

#include "analysis/totals.h"

/* What the largest amount takes. */
int amount_width(const struct totals *totals);
void add_amount_title(struct buffer *out, const char *title, int width);
void add_amount(struct buffer *out, const struct totals *totals, uint64_t weight, int width);
/* The share alone. */
void add_percent(struct buffer *out, const struct totals *totals, uint64_t weight);
