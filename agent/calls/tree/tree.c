#include "calls/tree/tree.h"

#include <sys/mman.h>

enum {
    EDGES_FIRST = 256,
    EDGES_MAX = 1 << 24, /* as many as the hash has bits for */
    /* Threads take nodes in runs, so that no two write to one cache line. */
    NODE_RUN = 16,
};

static struct call_node *node_at(uint32_t node)
{
    return &trace_link.memory->nodes[node];
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t function, uintptr_t site)
{
    _Atomic uint32_t *taken = &trace_link.memory->node_count;
    if (tree->spare == tree->spare_end) {
        uint32_t start = *taken < CALLS_NODES_MAX ? atomic_fetch_add(taken, NODE_RUN) : *taken;
        if (start > CALLS_NODES_MAX - NODE_RUN)
            return NODE_LOST;
        tree->spare = start;
        tree->spare_end = start + NODE_RUN;
    }
    uint32_t id = tree->spare++;
    struct call_node *node = node_at(id);
    node->parent = parent;
    node->function = function;
    node->depth = parent ? node_at(parent)->depth + 1 : 0;
    node->is_under_gap = node_at(parent)->is_under_gap || node_at(parent)->function == CALLS_GAP;
    trace_link.memory->sites[id] = site;
    if (tree->newest)
        node_at(tree->newest)->next = id;
    return tree->newest = id;
}

static bool is_address(uintptr_t key)
{
    return key < key_of_function(FUNCTION_LOST);
}

static bool is_outdated(const struct edge *edge)
{
    uint32_t node = edge->callee.node;
    return is_address(edge->key) && (node == NODE_UNWANTED || node == NODE_LOST ||
                                     function_is_retired(node_at(node)->function));
}

static bool rebuild(struct tree *tree, uint32_t size, bool drops_outdated)
{
    struct tree old = *tree;
    struct edge *edges = size <= EDGES_MAX ? own_memory_reserve(size * sizeof *edges) : NULL;
    if (!edges)
        return false;
    tree->edges = edges;
    tree->mask = size - 1;
    tree->count = 0;
    for (uint32_t i = 0; old.edges && i <= old.mask; i++) {
        const struct edge *edge = &old.edges[i];
        if (edge->key && !(drops_outdated && is_outdated(edge))) {
            *tree_edge(tree, edge->parent, edge->key, edge->site) = *edge;
            tree->count++;
        }
    }
    tree_free(&old);
    return true;
}

bool tree_init(struct tree *tree)
{
    *tree = (struct tree){.unloads = trace_link.memory->unloads};
    tree->root = add_node(tree, 0, CALLS_ROOT, 0);
    return tree->root != NODE_LOST && rebuild(tree, EDGES_FIRST, false);
}

void tree_free(struct tree *tree)
{
    if (tree->edges)
        munmap(tree->edges, (tree->mask + 1) * sizeof *tree->edges);
    tree->edges = NULL;
}

static bool make_room(struct tree *tree)
{
    return tree->count < tree->mask / 2 || rebuild(tree, 2 * (tree->mask + 1), false);
}

void tree_remember(struct tree *tree, const struct edge *edge)
{
    if (!make_room(tree))
        return;
    struct edge *place = tree_edge(tree, edge->parent, edge->key, edge->site);
    tree->count += !place->key;
    *place = *edge;
}

/* `path` is the node that it goes on in, or 0 for itself. */
static struct callee child_of(struct tree *tree, uint32_t parent, uint32_t function, uintptr_t site,
                              uint32_t path)
{
    if (parent == NODE_LOST || path == NODE_LOST)
        return (struct callee){NODE_LOST, NODE_LOST};
    const struct edge *edge = tree_edge(tree, parent, key_of_function(function), site);
    if (edge->key)
        return edge->callee;
    uint32_t node = make_room(tree) ? add_node(tree, parent, function, site) : NODE_LOST;
    struct callee callee = {path ?: node, node == NODE_LOST ? path : node};
    tree_remember(tree, &(struct edge){key_of_function(function), site, parent, callee});
    return callee;
}

static uint32_t path_of(struct tree *tree, uint32_t parent, uint32_t function)
{
    return child_of(tree, parent, function, 0, 0).node;
}

/* The first level of a recursion tells its lines apart, and the rest add little to that. */
static bool site_gets_path(uint32_t parent, uint32_t function)
{
    uint32_t open_count = 0;
    for (uint32_t depth = 0; parent && depth <= CALLS_DEPTH_MAX; depth++) {
        if (node_at(parent)->function == function && ++open_count > 1)
            return false;
        parent = node_at(parent)->parent % CALLS_NODES_MAX;
    }
    if (trace_link.memory->node_count < CALLS_SITE_PATHS_MAX)
        return true;
    trace_link.memory->facts |= CALLS_SITES_SHARE_PATHS;
    return false;
}

/*
 * A call without a path of its own goes under a gap, with its caller. In deep recursion the gap
 * hangs at the end of the path. When paths have run out, there is only the one at the root.
 */
struct callee tree_callee(struct tree *tree, uint32_t parent, uint32_t function, uintptr_t site)
{
    if (function == FUNCTION_LOST)
        return (struct callee){NODE_LOST, NODE_LOST};
    const struct edge *edge = tree_edge(tree, parent, key_of_function(function), site);
    if (edge->key)
        return edge->callee;
    const struct call_node *caller = node_at(parent);
    bool has_paths = trace_link.memory->node_count < CALLS_PATHS_MAX;
    if (parent == tree->root ||
        (has_paths && !caller->is_under_gap && caller->depth < CALLS_DEPTH_MAX)) {
        bool shares_path = site && !site_gets_path(parent, function);
        return child_of(tree, parent, function, site,
                        shares_path ? path_of(tree, parent, function) : 0);
    }
    uint32_t gap = has_paths && caller->is_under_gap
                       ? node_at(caller->parent)->parent
                       : path_of(tree, has_paths ? parent : tree->root, CALLS_GAP);
    return child_of(tree, path_of(tree, gap, caller->function), function, site, 0);
}

void tree_check_unloads(struct tree *tree)
{
    uint32_t unloads = trace_link.memory->unloads;
    if (unloads != tree->unloads && rebuild(tree, tree->mask + 1, true))
        tree->unloads = unloads;
}
