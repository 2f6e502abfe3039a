#include "formats/dot/pruning.h"

#include "base/map.h"

#define NONE UINT32_MAX

enum {
    FUNCTIONS_MAX = 60,
    EDGES_MAX = 150,    /* and then only the largest call of each function that has none yet */
    FUNCTION_CUT = 200, /* of the total: what is under 1/200 is left out */
    EDGE_CUT = 1000,
    SLOT_COUNT = 2 * FUNCTIONS_MAX * FUNCTIONS_MAX, /* direct and indirect */
};

struct candidate {
    const struct function_cost *cost;
    uint64_t largest_in, largest_out;
};

/* Time is spent here, or paths part or meet here. A link in a chain of calls scores 0. */
static double score_of(const struct candidate *candidate)
{
    uint64_t total = candidate->cost->total;
    return (double)candidate->cost->self + (double)(total - candidate->largest_in) +
           (double)(total - candidate->largest_out);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = (score_of(b) > score_of(a)) - (score_of(b) < score_of(a));
    order = order ? order : compare_u64(b->cost->total, a->cost->total);
    order = order ? order : compare_u64(b->cost->calls, a->cost->calls);
    return order ? order : (a->cost > b->cost) - (a->cost < b->cost);
}

static void choose_functions(struct pruned_graph *pruned, const struct totals *totals)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    size_t count = pruned->all_function_count = graph.functions.count;
    AUTO_FREE struct candidate *candidates = allocate(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++)
        candidates[i].cost = &graph.functions.items[i];
    vector_for_each (edge, &graph.edges) {
        if (edge->caller == edge->callee)
            continue;
        uint64_t *in = &candidates[edge->callee].largest_in;
        uint64_t *out = &candidates[edge->caller].largest_out;
        *in = max_u64(*in, edge->weight);
        *out = max_u64(*out, edge->weight);
    }
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    /* A flat profile still shows its largest functions, and a small one shows all. */
    uint64_t largest = 0;
    vector_for_each (cost, &graph.functions)
        largest = max_u64(largest, cost->total);
    uint64_t cut = count > FUNCTIONS_MAX ? largest / FUNCTION_CUT : 0;
    for (size_t i = 0; i < count && pruned->functions.count < FUNCTIONS_MAX; i++)
        if (candidates[i].cost->total >= cut)
            vector_push(&pruned->functions, *candidates[i].cost);
}

static uint32_t position_of(const struct pruned_graph *pruned, const struct caption *caption)
{
    for (uint32_t i = 0; i < pruned->functions.count; i++) {
        const struct caption *kept = &pruned->functions.items[i].caption;
        if (kept->function == caption->function && kept->line == caption->line &&
            kept->file == caption->file)
            return i;
    }
    return NONE;
}

/* One of all the calls that there could be between the functions that are kept. */
struct slot {
    struct pruned_edge edge;
    bool is_used;
    uint32_t on_path; /* how often it is */
};

/* One node on the path from the root to where the walk is. */
struct step {
    uint32_t nearest; /* the last function up to here that is kept, or NONE */
    bool is_kept;
    struct slot *call; /* that leads here, or NULL */
};

/* As in the whole graph, a sample counts once for a call, however often it is on the stack. */
static struct step enter_node(struct slot *slots, struct step above, uint32_t position,
                              const struct call_node *node)
{
    if (position == NONE)
        return (struct step){.nearest = above.nearest};
    if (above.nearest == NONE)
        return (struct step){.nearest = position, .is_kept = true};
    struct slot *call = &slots[2 * (above.nearest * FUNCTIONS_MAX + position) + above.is_kept];
    call->is_used = true;
    call->edge.caller = above.nearest;
    call->edge.callee = position;
    call->edge.is_indirect = !above.is_kept;
    call->edge.calls += node->calls;
    if (!call->on_path++)
        call->edge.weight += node->total;
    return (struct step){.nearest = position, .is_kept = true, .call = call};
}

static void connect_functions(struct pruned_graph *pruned, const struct totals *totals)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(totals);
    AUTO_FREE uint32_t *positions = allocate(tree.captions.count, sizeof *positions);
    for (size_t i = 0; i < tree.captions.count; i++)
        positions[i] = position_of(pruned, &tree.captions.items[i]);
    AUTO_FREE struct slot *slots = allocate(SLOT_COUNT, sizeof *slots);
    VECTOR(struct step) path = {0};
    vector_push(&path, (struct step){.nearest = NONE});
    vector_for_each (node, &tree.nodes) {
        for (; path.count > node->depth + 1; path.count--)
            if (vector_last(&path)->call)
                vector_last(&path)->call->on_path--;
        struct step step = enter_node(slots, *vector_last(&path), positions[node->caption], node);
        vector_push(&path, step);
    }
    vector_free(&path);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (slots[i].is_used)
            vector_push(&pruned->edges, slots[i].edge);
}

static int compare_edges(const void *left, const void *right)
{
    const struct pruned_edge *a = left;
    const struct pruned_edge *b = right;
    int order = compare_u64(b->weight, a->weight);
    order = order
                ? order
                : compare_u64(key_of_pair(a->caller, a->callee), key_of_pair(b->caller, b->callee));
    return order ? order : a->is_indirect - b->is_indirect;
}

static void drop_small_edges(struct pruned_graph *pruned, uint64_t total)
{
    vector_sort(&pruned->edges, compare_edges);
    bool is_called[FUNCTIONS_MAX] = {false};
    size_t kept = 0;
    vector_for_each (edge, &pruned->edges) {
        bool is_large = edge->weight >= total / EDGE_CUT || edge->calls;
        bool is_first = !is_called[edge->callee] && edge->caller != edge->callee;
        is_called[edge->callee] |= is_first;
        if (is_first || (is_large && kept < EDGES_MAX))
            pruned->edges.items[kept++] = *edge;
    }
    pruned->edges.count = kept;
}

struct pruned_graph pruned_graph_build(const struct totals *totals)
{
    struct pruned_graph pruned = {0};
    choose_functions(&pruned, totals);
    connect_functions(&pruned, totals);
    drop_small_edges(&pruned, totals->event->measures.weight);
    return pruned;
}

void pruned_graph_free(struct pruned_graph *graph)
{
    vector_free(&graph->functions);
    vector_free(&graph->edges);
}
