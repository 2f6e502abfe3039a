/*
 * The stacks of one event merged into a tree: the root, then processes by name, then one node for
 * each function on a path, inlined or not. It borrows the strings of the profile.
 */
#pragma once

#include "analysis/caption_paths.h"
#include "analysis/totals.h"

struct call_node {
    uint32_t caption;
    uint32_t parent, depth;
    uint32_t end; /* the first node that is not under it */
    uint64_t self, total;
    uint64_t samples; /* in and under the node */
    uint64_t calls;
};

struct call_tree {
    caption_list captions;
    /* Node 0 is the root. A node is followed by all that is under it, with children by name. */
    VECTOR(struct call_node) nodes;
    size_t left_out; /* by call_tree_build_above(), of the nodes that have any weight */
};

/* Fails if the tree of any event could be out of all proportion to the profile. */
bool call_tree_check_size(const struct totals *totals, struct error *error);
struct call_tree call_tree_build(const struct totals *totals);
/* Leaves out all that is under a node whose total is below `least`. No total changes. */
struct call_tree call_tree_build_above(const struct totals *totals, uint64_t least);
void call_tree_free(struct call_tree *tree);

/*
 * Makes a tree without weights, which takes over the captions. Gives the node of each path, which
 * the caller frees.
 */
uint32_t *call_tree_lay_out(struct call_tree *tree, struct caption_paths *paths);
/* Once each node has its own total and samples: adds those of all that is under it. */
void call_tree_add_up(struct call_tree *tree);
