/* The groups of --by: the samples that have the same values for its keys. */
#pragma once

#include "analysis/costs/subtotals.h"
#include "base/map.h"

/* Adds the key's values in the set, as in "/a,/b" or "512 bytes". Nothing if it has none. */
void describe_values(struct buffer *text, const struct label_set *set, const char *key);

/* Largest first. A group has the values of its example's labels. The caller frees the list. */
subtotal_list subtotals_by_group(const struct totals *totals);

/*
 * For formats that have stacks and no labels: gives each stack a root frame for each key, such as
 * "[route=/b]". Zeroed and with its first two fields set, it is ready. It borrows them.
 */
struct group_framer {
    struct profile *profile;
    const key_list *keys;

    struct map roots;  /* by label set */
    struct map stacks; /* by root and stack */
    VECTOR(stack_id) pending;
};

void group_framer_free(struct group_framer *framer);
stack_id stack_in_group(struct group_framer *framer, label_set_id labels, stack_id stack);
/* Adds every sum of a tally of the framer's profile to another, under the frames of its group. */
void tally_in_groups(struct group_framer *framer, const struct tally *tally, struct tally *framed);
