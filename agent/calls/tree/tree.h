/* One thread's call tree. Its nodes are in the shared memory, and the way to find them is here. */
#pragma once

#include "calls/session/functions.h"

/* In an edge, for a call that is not recorded. */
enum {
    NODE_UNWANTED = 0,
    NODE_LOST = 1 << 30,
};

/*
 * Where a call goes. A path for each site would double the tree at each level of a recursion. So
 * such calls are counted in a node of their own, and go on in the one that has no site.
 */
struct callee {
    uint32_t node, counter;
};

/* A key is the address of native code, or else key_of_function(). It is never 0. */
struct edge {
    uintptr_t key, site;
    uint32_t parent;
    struct callee callee;
} __attribute__((aligned(32)));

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

ALWAYS_INLINE struct edge *tree_edge(const struct tree *tree, uint32_t parent, uintptr_t key,
                                     uintptr_t site)
{
    uint64_t mixed = key + 2 * site + ((uint64_t)parent << 24);
    uint32_t place = (uint32_t)(mixed * 0x9e3779b97f4a7c15 >> 40);
    for (;; place++) {
        struct edge *edge = &tree->edges[place & tree->mask];
        if (LIKELY(edge->key == key && edge->parent == parent && edge->site == site) || !edge->key)
            return edge;
    }
}

bool tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* The nodes for a call of `function` from `parent`, which are made if they are new; or NODE_LOST.
 */
struct callee tree_callee(struct tree *tree, uint32_t parent, uint32_t function, uintptr_t site);
/* Lets tree_edge() find a node, or the lack of one, by another key or site. */
void tree_remember(struct tree *tree, const struct edge *edge);
/* Forgets the addresses of code that has been unloaded since. */
void tree_check_unloads(struct tree *tree);
