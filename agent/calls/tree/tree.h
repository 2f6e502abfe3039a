/* One thread's call tree. Its nodes are in the shared memory, and the way to find them is here. */
#pragma once

#include "calls/session/functions.h"

/* In an edge, for a call that is not recorded. */
enum {
    NODE_UNWANTED = 0,
    NODE_LOST = 1 << 30,
};

/* A key is the address of native code, or else key_of_function(). It is never 0. */
struct edge {
    uintptr_t key;
    uint32_t parent, node;
};

/* A zeroed one has no nodes. */
struct tree {
    struct edge *edges; /* open addressing */
    uint32_t mask, count;
    uint32_t root, newest;
    uint32_t spare, spare_end; /* the nodes that it has taken but not used */
    uint32_t unloads;
};

ALWAYS_INLINE uintptr_t key_of_function(uint32_t function)
{
    return ~(uintptr_t)function;
}

ALWAYS_INLINE uint32_t function_of_key(uintptr_t key)
{
    return (uint32_t)~key;
}

ALWAYS_INLINE struct edge *tree_edge(const struct tree *tree, uint32_t parent, uintptr_t key)
{
    uint32_t place = (uint32_t)((key + ((uint64_t)parent << 24)) * 0x9e3779b97f4a7c15 >> 40);
    for (;; place++) {
        struct edge *edge = &tree->edges[place & tree->mask];
        if (LIKELY(edge->key == key && edge->parent == parent) || !edge->key)
            return edge;
    }
}

bool tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* The node for a call of `function` from `parent`, which is made if it is new; or NODE_LOST. */
uint32_t tree_callee(struct tree *tree, uint32_t parent, uint32_t function);
/* Lets tree_edge() find a node, or the lack of one, by another key. */
void tree_remember(struct tree *tree, uint32_t parent, uintptr_t key, uint32_t node);
/* Forgets the addresses of code that has been unloaded since. */
void tree_check_unloads(struct tree *tree);
