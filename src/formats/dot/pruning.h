/* Chooses the functions and calls of a call graph that tell the most. */
#pragma once

#include "analysis/call_graph.h"

struct pruned_edge {
    uint32_t caller, callee; /* positions in `functions` */
    uint64_t weight, calls;
    bool is_indirect; /* functions that were left out stand between the two */
};

struct pruned_graph {
    VECTOR(struct function_cost) functions;
    VECTOR(struct pruned_edge) edges; /* largest first */
    size_t all_function_count;
};

/* It borrows the strings of the profile. */
struct pruned_graph pruned_graph_build(const struct totals *totals);
void pruned_graph_free(struct pruned_graph *graph);
