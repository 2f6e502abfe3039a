/*
 * All stacks of a profile as a tree with a node for each level, inlined or not, ready to be folded.
 *
 * Unlike a call tree it merges and sorts nothing, and its shape does not depend on the weights. So
 * it is built once, and other weights only take a few passes over arrays. It borrows the profile.
 */
#pragma once

#include "analysis/caption.h"
#include "analysis/costs/fold.h"
#include "analysis/totals.h"

/* A function or, with --lines, one line of it. */
struct subject {
    struct caption caption;    /* as if it were not inlined */
    uint32_t first_occurrence; /* a list of its nodes, in preorder */
    bool is_present;           /* in a stack that has been weighed */
    bool is_inlined;           /* in all of those */
    struct folded_cost sum;
};

struct tree_node {
    const struct location *location;
    uint32_t subject, parent, next_occurrence;
    uint32_t end; /* the first node that is not under it */
    bool is_inlined, is_present, has_callees;
    struct cost cost;
};

struct cost_tree {
    const struct profile *profile;
    VECTOR(struct subject) subjects; /* the functions by their ids, and then the lines */
    VECTOR(struct tree_node) nodes;  /* in preorder; node 0 is the root, and ends each list */
    uint32_t *node_of_stack;
};

struct cost_tree cost_tree_build(const struct profile *profile, bool lines);
/* Replaces the costs of all nodes and subjects. */
void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event);
/* Built and weighed. */
struct cost_tree cost_tree_of(const struct totals *totals);
void cost_tree_free(struct cost_tree *tree);

/* The next node that is present, or 0. */
static inline uint32_t cost_tree_next(const struct cost_tree *tree, uint32_t id)
{
    for (id++; id < tree->nodes.count; id = tree->nodes.items[id].end)
        if (tree->nodes.items[id].is_present)
            return id;
    return 0;
}

/* The nodes that are present, in preorder and without the root. */
#define cost_tree_for_each(id, tree)                                                               \
    for (uint32_t id = cost_tree_next(tree, 0); id; (id) = cost_tree_next(tree, id))

static inline bool fold_tree_node(struct folded_cost *sum, const struct cost_tree *tree,
                                  uint32_t id)
{
    return fold_node(sum, id, tree->nodes.items[id].end, &tree->nodes.items[id].cost);
}
