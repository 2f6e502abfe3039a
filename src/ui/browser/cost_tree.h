/*
 * All stacks of a profile as a tree with a node for each level, inlined or not.
 *
 * Unlike a call tree it merges and sorts nothing, and its shape does not depend on the weights. So
 * it is built once, and each zoom only adds it up again in a few passes over arrays.
 */
#pragma once

#include "analysis/call_tree.h"

struct cost {
    uint64_t self, total, waiting, calls; /* `waiting` is a part of the total */
};

/* A function or, with --lines, one line of it. */
struct subject {
    struct caption caption;
    uint64_t key, module_key;  /* the same in any profile */
    uint32_t first_occurrence; /* a list of its outermost nodes */
    bool is_present, is_inlined;
    struct cost cost;
};

/* Node 0 is the root, and ends each list. A parent precedes its children. */
struct tree_node {
    uint32_t subject, parent, first_child, next_sibling;
    uint32_t outermost; /* of the nodes of this subject on the path here */
    uint32_t next_occurrence;
    bool is_inlined, is_present, has_callees;
    struct cost cost;
    uint64_t own; /* for an outermost node: its subject's self time in and under it */
};

struct cost_tree {
    VECTOR(struct subject) subjects;
    VECTOR(struct tree_node) nodes;
    uint32_t *node_of_stack;
};

struct cost_tree cost_tree_build(const struct profile *profile, bool lines);
void cost_tree_free(struct cost_tree *tree);
void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event);

uint64_t key_of_function(const struct profile *profile, function_id id);
uint64_t key_of_text(uint64_t seed, const char *text);

static inline void cost_add(struct cost *sum, const struct cost *part)
{
    sum->self += part->self;
    sum->total += part->total;
    sum->waiting += part->waiting;
    sum->calls += part->calls;
}

static inline struct cost cost_of_entry(const struct tally_entry *entry)
{
    return (struct cost){.self = entry->measures.weight,
                         .total = entry->measures.weight,
                         .waiting = entry->state == STATE_RUNNING ? 0 : entry->measures.weight,
                         .calls = entry->measures.calls};
}
