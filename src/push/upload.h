/* Pushes a finished profile from this process, with no spool: the input is still there. */
#pragma once

#include "push/http/destination.h"
#include "push/parts.h"

/* Gives up root for good. `name` is the input's, for a service that nothing else names. */
bool upload_totals(const struct destination *destination, const label_list *labels,
                   const struct totals *totals, const char *name, struct error *error);
