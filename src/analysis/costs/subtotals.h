/*
 * Splits the sums of an event by any key that a sample has just once, such as its thread. For a key
 * that recursion can repeat, see fold.h.
 */
#pragma once

#include "analysis/totals.h"

struct subtotal {
    uint64_t key;
    const struct tally_entry *example; /* one of those that it adds up */
    struct measures measures;
    uint64_t kernel, waiting; /* parts of the weight; the rest is in user code */
};

typedef VECTOR(struct subtotal) subtotal_list;

#define LEFT_OUT UINT64_MAX

/* Gives an entry's key, or LEFT_OUT. */
typedef uint64_t entry_key(const struct profile *profile, const struct tally_entry *entry,
                           void *context);

/* Largest first, and then in the order of the keys. The caller frees it. */
subtotal_list subtotals_by(const struct totals *totals, entry_key *key_of, void *context);

/* A task that changed its name has a row for each name. Samples of no known task are left out. */
subtotal_list subtotals_by_task(const struct totals *totals, bool by_thread);

/*
 * Each key is a pair: what `group_of` gives, and a function or 0. That is the innermost one of the
 * program's own, and not of the kernel or a standard library.
 */
subtotal_list subtotals_by_own_function(const struct totals *totals, entry_key *group_of,
                                        void *context);
/* The same, where the group is what was waited for. */
subtotal_list subtotals_by_wait(const struct totals *totals);
