/*
 * The labels of samples that go to the server. Each set of them becomes a series, of which a server
 * keeps only a few thousand, so not all can.
 */
#pragma once

#include "analysis/totals.h"

/* Those of --by, and then others as long as there is room, those with the fewest values first. */
text_list choose_pushed_keys(const struct totals *totals, const char *series, text_list *left_out);

/* Adds those labels that have such keys to a profile, in a form that the server takes. */
label_set_id add_pushed_labels(struct profile *profile, const text_list *keys,
                               const struct label_set *set);
