#include "formats/dot/pruning.h"

enum {
    FUNCTIONS_MAX = 60,
    EDGES_MAX = 150,    /* and then only the largest call of each function that has none yet */
    FUNCTION_CUT = 200, /* of the total: what is under 1/200 is left out */
    EDGE_CUT = 1000,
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

static void choose_functions(struct call_graph *graph)
{
    size_t count = graph->functions.count;
    AUTO_FREE struct function_cost *all = copy_bytes(graph->functions.items, count * sizeof *all);
    AUTO_FREE struct candidate *candidates = allocate(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++)
        candidates[i].cost = &all[i];
    vector_for_each (edge, &graph->edges) {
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
    vector_for_each (cost, &graph->functions)
        largest = max_u64(largest, cost->total);
    uint64_t cut = count > FUNCTIONS_MAX ? largest / FUNCTION_CUT : 0;
    graph->functions.count = 0;
    for (size_t i = 0; i < count && graph->functions.count < FUNCTIONS_MAX; i++)
        if (candidates[i].cost->total >= cut)
            vector_push(&graph->functions, *candidates[i].cost);
}

static void drop_small_edges(struct call_graph *graph, uint64_t total)
{
    bool is_called[FUNCTIONS_MAX] = {false};
    size_t kept = 0;
    vector_for_each (edge, &graph->edges) {
        bool is_large = edge->weight >= total / EDGE_CUT || edge->calls;
        bool is_first = !is_called[edge->callee] && edge->caller != edge->callee;
        is_called[edge->callee] |= is_first;
        if (is_first || (is_large && kept < EDGES_MAX))
            graph->edges.items[kept++] = *edge;
    }
    graph->edges.count = kept;
}

void prune_call_graph(struct call_graph *graph, uint64_t total)
{
    call_graph_connect(graph);
    choose_functions(graph);
    call_graph_connect(graph);
    drop_small_edges(graph, total);
}
