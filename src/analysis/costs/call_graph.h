/*
 * The cost of each function and of each call between two, whatever the path to them. It borrows
 * the profile.
 */
#pragma once

#include "analysis/costs/percentiles.h"

/* One function or, with --lines, one line of it. */
struct function_cost {
    struct caption caption; /* `inlined` is set if it was inlined anywhere */
    uint32_t subject;       /* in the tree */
    uint64_t self, total, calls;
    uint64_t recursive_calls; /* those of `calls` that were made while it was on the stack */
    function_id host;         /* the real function that most of its inlined time is in, or 0 */
    uint32_t host_count;
    struct percentiles times;
};

struct call_edge {
    uint32_t caller, callee; /* positions in `functions` */
    uint64_t weight, calls;
    bool is_indirect; /* functions that were left out stand between the two */
    uint64_t order;   /* while they are sorted */
};

struct call_graph {
    struct cost_tree tree;
    VECTOR(struct function_cost) functions; /* by self and then total, largest first */
    VECTOR(struct call_edge) edges;         /* largest first */
};

/* It has no edges yet. */
struct call_graph call_graph_build(const struct totals *totals);
/* Replaces the edges by those between `functions`, which the caller may have cut or reordered. */
void call_graph_connect(struct call_graph *graph);
void call_graph_free(struct call_graph *graph);
