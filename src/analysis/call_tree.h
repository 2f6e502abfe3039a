/*
 * The stacks of one event merged into a tree: the root, then processes by name, then one node for
 * each function on a path, inlined or not. It borrows the strings of the profile.
 */
#pragma once

#include "analysis/totals.h"

/* What an output shows for one level of a stack. Levels that read the same share one. */
struct caption {
    function_id function; /* 0 for the root and for a process */
    const char *name;
    const char *file; /* of `line` if there is one, or else of the function */
    uint32_t line;    /* 0 without --lines */
    bool inlined;
    enum layer layer;
    const char *origin; /* the function's, if it takes that to tell it from another; or NULL */
};

typedef VECTOR(struct caption) caption_list;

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
};

/* Fails if the tree of any event could be out of all proportion to the profile. */
bool call_tree_check_size(const struct totals *totals, struct error *error);
struct call_tree call_tree_build(const struct totals *totals);
void call_tree_free(struct call_tree *tree);

/*
 * For a tree that was put together node by node, parents first, each total being only the node's
 * own: adds up and sorts it. Gives the new position of each node, which the caller frees.
 */
uint32_t *call_tree_arrange(struct call_tree *tree);

struct caption caption_of_location(const struct profile *profile, const struct frame *frame,
                                   uint32_t inline_depth, bool lines);
/* The caption's position in the list, to which it is added if it is new. */
uint32_t caption_intern(caption_list *captions, struct hash_index *index,
                        const struct caption *caption);

/*
 * "name", "name (file.py)", "name (file:line)" or "name (in module)", not yet escaped for any
 * output.
 */
void describe_caption(struct buffer *text, const struct caption *caption);
/* "/path/file:line": the caption's line, or else where its function is defined. May add nothing. */
void describe_source(struct buffer *text, const struct profile *profile,
                     const struct caption *caption);
