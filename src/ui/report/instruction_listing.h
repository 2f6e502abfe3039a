/* A function's instructions as the rows of a listing, with the text of their source lines. */
#pragma once

#include "disassembly/annotation.h"
#include "ui/report/listing.h"

/* Appends the rows of an annotation that is listed. They borrow it. */
void listing_add_instructions(listing *rows, const struct source_finder *sources,
                              const struct annotation *annotation);

/* Fails, with the cause and the remedy, if there are no annotations for a function. */
bool check_has_instructions(const struct totals *totals, function_id function,
                            const struct annotations *found, struct error *error);
/* A sentence on the part whose code is missing, or NULL. The caller frees it. */
char *note_on_missing_code(const struct totals *totals, const struct annotations *found);
