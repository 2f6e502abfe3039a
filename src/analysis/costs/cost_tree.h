/*
 * All stacks of a profile as a tree with a node for each level, inlined or not, ready to be folded.
 *
 * Unlike a call tree it merges and sorts nothing, and its shape does not depend on the weights. So
 * it is built once, and other weights only take a few passes over arrays. It borrows the profile.
 *
 * Most nodes only lead to others, so a node holds no cost. Those that have one of their own are
 * added up in preorder, and the cost of any range of nodes is the difference of two such sums.
 */
#pragma once

#include "analysis/caption.h"
#include "analysis/costs/fold.h"
#include "analysis/totals.h"

/* A function or, with --lines, one line of it. */
struct subject {
    struct caption caption; /* as if it were not inlined */
    bool is_present;        /* in a stack that has been weighed */
    bool is_inlined;        /* in all of those */
    struct folded_cost sum;
};

/* One level of one frame. */
struct tree_place {
    const struct location *location;
    uint32_t subject;
    bool is_inlined;
};

struct tree_node {
    uint32_t place, parent;
    uint32_t end;         /* the first node that is not under it */
    uint32_t sums_before; /* the nodes before it that end a stack which has been weighed */
};

struct running_sum {
    uint64_t weight, waiting, calls;
};

struct cost_tree {
    const struct profile *profile;
    VECTOR(struct subject) subjects; /* the functions by their ids, and then the lines */
    VECTOR(struct tree_place) places;
    VECTOR(struct tree_node) nodes;  /* in preorder, from the root; one more stands past the end */
    VECTOR(struct running_sum) sums; /* by `sums_before` */
    uint32_t *node_of_stack;
    const struct event_tally *event; /* by which it has been weighed */
};

struct cost_tree cost_tree_build(const struct profile *profile, bool lines);
/* Replaces the costs of all nodes and subjects. */
void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event);
/* Built and weighed. */
struct cost_tree cost_tree_of(const struct totals *totals);
void cost_tree_free(struct cost_tree *tree);

static inline const struct tree_place *place_of_node(const struct cost_tree *tree, uint32_t id)
{
    return &tree->places.items[tree->nodes.items[id].place];
}

/* Whether it is in a stack that has been weighed. */
static inline bool node_is_present(const struct cost_tree *tree, uint32_t id)
{
    const struct tree_node *nodes = tree->nodes.items;
    return nodes[nodes[id].end].sums_before > nodes[id].sums_before;
}

static inline bool node_has_callees(const struct cost_tree *tree, uint32_t id)
{
    const struct tree_node *nodes = tree->nodes.items;
    return nodes[nodes[id].end].sums_before > nodes[id + 1].sums_before;
}

static inline struct cost node_cost(const struct cost_tree *tree, uint32_t id)
{
    const struct tree_node *nodes = tree->nodes.items;
    const struct running_sum *before = &tree->sums.items[nodes[id].sums_before];
    const struct running_sum *with_own = &tree->sums.items[nodes[id + 1].sums_before];
    const struct running_sum *with_all = &tree->sums.items[nodes[nodes[id].end].sums_before];
    return (struct cost){with_own->weight - before->weight, with_all->weight - before->weight,
                         with_all->waiting - before->waiting, with_own->calls - before->calls};
}

/* The next node that is present, or 0. */
static inline uint32_t cost_tree_next(const struct cost_tree *tree, uint32_t id)
{
    for (id++; id < tree->nodes.count; id = tree->nodes.items[id].end)
        if (node_is_present(tree, id))
            return id;
    return 0;
}

/* The nodes that are present, in preorder and without the root. */
#define cost_tree_for_each(id, tree)                                                               \
    for (uint32_t id = cost_tree_next(tree, 0); id; (id) = cost_tree_next(tree, id))

static inline bool fold_tree_node(struct folded_cost *sum, const struct cost_tree *tree,
                                  uint32_t id)
{
    struct cost cost = node_cost(tree, id);
    return fold_node(sum, id, tree->nodes.items[id].end, &cost);
}
