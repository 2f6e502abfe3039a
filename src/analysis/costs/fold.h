/*
 * Folds a tree of stacks by a key, such as a function, a call, a line or a module.
 *
 * This is the one rule for recursion: a sample counts once towards the total of a key, however
 * often the key is on its stack. Self time and calls belong to one node, and simply add up. The
 * page has the same rule in web/page/costs.js.
 *
 * A tree's nodes are numbered in preorder, so those in and under a node are a range of numbers.
 * Add the nodes of one key in that order.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct cost {
    uint64_t self, total, waiting, calls; /* `waiting` is a part of the total */
};

static inline void cost_add(struct cost *sum, const struct cost *part)
{
    sum->self += part->self;
    sum->total += part->total;
    sum->waiting += part->waiting;
    sum->calls += part->calls;
}

/* The nodes of one key, added up. A zeroed one is empty. */
struct folded_cost {
    struct cost cost;
    uint64_t recursive_calls; /* those of `calls` that were made while the key was on the stack */
    uint32_t counted_until;   /* the nodes before it are in the total already */
};

/* `end` is the first node that is not under `node`. False if the node is a recursive one. */
static inline bool fold_node(struct folded_cost *sum, uint32_t node, uint32_t end,
                             const struct cost *cost)
{
    if (node < sum->counted_until) {
        sum->cost.self += cost->self;
        sum->cost.calls += cost->calls;
        sum->recursive_calls += cost->calls;
        return false;
    }
    sum->counted_until = end;
    cost_add(&sum->cost, cost);
    return true;
}

struct fold_row {
    uint64_t key;
    struct folded_cost sum;
};

/* For keys that are not small numbers, with which an array would do. A zeroed one is empty. */
struct fold {
    VECTOR(struct fold_row) rows; /* in the order that their keys were met */
    struct map positions;         /* by key */
};

/* That of the key in `rows`, where it is added if it is new. */
uint32_t fold_position(struct fold *fold, uint64_t key);
/* Empty if the key is new. It holds until the next call. */
struct folded_cost *fold_at(struct fold *fold, uint64_t key);
void fold_free(struct fold *fold);
