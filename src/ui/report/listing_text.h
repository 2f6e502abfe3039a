/* What the reports on source and on instructions print alike. All text is escaped. */
#pragma once

#include "ui/report/listing.h"

/* The first line of such a report. */
void add_basis_of_shares(struct buffer *out, const struct totals *totals);
/* A blank line, and then `title` with the cost of what it names. */
void add_listing_heading(struct buffer *out, const struct totals *totals, const char *title,
                         const struct cost *cost);
/* "parse (libfoo.so)", or with a host "parse [inlined in main]". The caller frees it. */
char *title_of_function(const struct profile *profile, function_id function, function_id host);
void add_listing(struct buffer *out, const struct totals *totals, const listing *rows);
