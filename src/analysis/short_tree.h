/*
 * The call tree of one event, cut down to what a reader can take in. Of a library it has the
 * function that the program's own code calls, and straight under that the functions that the time
 * ends in and the own code that is called back. It borrows the strings of the profile.
 */
#pragma once

#include "analysis/call_tree.h"

struct short_node {
    struct caption caption;
    uint32_t parent;
    uint64_t self, total, calls;
    bool skips_frames; /* between its parent and itself */
    bool is_recursive; /* its direct calls of itself are part of it */
};

/* Node 0 is the root. Parents come before their children. */
typedef VECTOR(struct short_node) short_tree;

/* Libraries stay whole with --all-frames, and where there is no own code. */
short_tree short_tree_of(const struct totals *totals);
