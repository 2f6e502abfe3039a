/* How long the calls of each function took, where a trace has timed them one by one. */
#pragma once

#include "analysis/costs/cost_tree.h"

/* Each time runs from the entry to the return, also in a recursion. */
struct percentiles {
    uint64_t timed_calls; /* the rest is 0 without any */
    uint64_t median, p99, maximum;
};

/* One for each subject of the tree. The caller frees them. */
struct percentiles *percentiles_by_subject(const struct cost_tree *tree,
                                           const struct event_tally *event);
