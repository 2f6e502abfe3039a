/*
 * Finds the functions to which a change is due: the leads.
 *
 * When a function becomes slower, all its callers grow by as much, and each of its callees by a
 * part. The lead is where the change is both large and concentrated: it has the greatest square of
 * its change over its size. All that lies under it is then explained, and the search goes on in the
 * rest. Only the program's own code can lead, so a change in a library falls to its caller.
 */
#pragma once

#include "analysis/comparison/comparison.h"

/* Sets `explained` of the functions that lead. `trees` are those of the runs. */
void find_leads(struct comparison *comparison, const struct call_tree *trees);
