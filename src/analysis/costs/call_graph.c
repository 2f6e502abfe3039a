#include "analysis/costs/call_graph.h"

/* For each subject, its position among the functions plus one, or 0. */
static uint32_t *find_positions(const struct call_graph *graph)
{
    uint32_t *positions = allocate(graph->tree.subjects.count, sizeof *positions);
    for (uint32_t i = 0; i < graph->functions.count; i++)
        positions[graph->functions.items[i].subject] = i + 1;
    return positions;
}

static bool has_inlined_places(const struct cost_tree *tree)
{
    vector_for_each (place, &tree->places)
        if (place->is_inlined)
            return true;
    return false;
}

static void choose_hosts(struct call_graph *graph)
{
    const struct cost_tree *tree = &graph->tree;
    CLEANUP(fold_free) struct fold by_host = {0};
    vector_reserve(&by_host.rows, 1);
    /* A place has one host, so its row is looked up once. This has the position plus one. */
    AUTO_FREE uint32_t *rows = allocate(tree->places.count, sizeof *rows);
    function_id host = 0;
    cost_tree_for_each (id, tree) {
        const struct tree_place *place = place_of_node(tree, id);
        if (!place->is_inlined) {
            host = place->location->function;
            continue;
        }
        uint32_t *row = &rows[place - tree->places.items];
        *row = *row ?: fold_position(&by_host, key_of_pair(place->subject, host)) + 1;
        fold_tree_node(&by_host.rows.items[*row - 1].sum, tree, id);
    }
    AUTO_FREE uint32_t *positions = find_positions(graph);
    AUTO_FREE uint64_t *largest = allocate(tree->subjects.count, sizeof *largest);
    vector_for_each (row, &by_host.rows) {
        uint32_t subject = (uint32_t)(row->key >> 32);
        struct function_cost *cost = &graph->functions.items[positions[subject] - 1];
        cost->caption.inlined = true;
        if (!cost->host_count++ || row->sum.cost.total > largest[subject]) {
            largest[subject] = row->sum.cost.total;
            cost->host = (function_id)row->key;
        }
    }
}

static int compare_costs(const void *left, const void *right)
{
    const struct function_cost *a = left;
    const struct function_cost *b = right;
    return compare_u64(b->self, a->self) ?: compare_u64(b->total, a->total) ?: compare_u64(b->calls, a->calls) ?: strcmp(a->caption.name, b->caption.name) ?: compare_u64(a->caption.line, b->caption.line) ?: compare_u64(a->subject, b->subject);
}

struct call_graph call_graph_build(const struct totals *totals)
{
    struct call_graph graph = {.tree = cost_tree_of(totals)};
    AUTO_FREE struct percentiles *times = percentiles_by_subject(&graph.tree, totals->event);
    vector_reserve(&graph.functions, graph.tree.subjects.count);
    vector_for_each (subject, &graph.tree.subjects) {
        if (!subject->is_present)
            continue;
        struct function_cost cost = {
            .caption = subject->caption,
            .subject = (uint32_t)(subject - graph.tree.subjects.items),
            .self = subject->sum.cost.self,
            .total = subject->sum.cost.total,
            .calls = subject->sum.cost.calls,
            .recursive_calls = subject->sum.recursive_calls,
        };
        cost.times = times[cost.subject];
        cost.caption.layer = layer_of_function(
            &totals->profile->functions.items[cost.caption.function], subject->is_inlined);
        vector_push(&graph.functions, cost);
    }
    vector_sort(&graph.functions, compare_costs);
    if (has_inlined_places(&graph.tree))
        choose_hosts(&graph);
    return graph;
}

/* By weight and then by calls, largest first. Equal ones keep their order. */
static void sort_edges(struct call_graph *graph)
{
    vector_for_each (edge, &graph->edges)
        edge->order = ~edge->calls;
    vector_sort_by(&graph->edges, order);
    vector_for_each (edge, &graph->edges)
        edge->order = ~edge->weight;
    vector_sort_by(&graph->edges, order);
}

void call_graph_connect(struct call_graph *graph)
{
    const struct cost_tree *tree = &graph->tree;
    const struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE uint32_t *positions = find_positions(graph);
    /* For each node, the position of the innermost of the functions on the path to it. */
    AUTO_FREE uint32_t *nearest = allocate(tree->nodes.count, sizeof *nearest);
    struct fold by_edge = {0};
    cost_tree_for_each (id, tree) {
        uint32_t caller = nearest[nodes[id].parent];
        uint32_t callee = positions[place_of_node(tree, id)->subject];
        nearest[id] = callee ?: caller;
        if (!caller || !callee)
            continue;
        bool is_indirect = !positions[place_of_node(tree, nodes[id].parent)->subject];
        fold_tree_node(fold_at(&by_edge, key_of_pair(caller, callee << 1 | is_indirect)), tree, id);
    }
    graph->edges.count = 0;
    vector_for_each (row, &by_edge.rows)
        vector_push(&graph->edges, (struct call_edge){.caller = (uint32_t)(row->key >> 32) - 1,
                                                      .callee = ((uint32_t)row->key >> 1) - 1,
                                                      .weight = row->sum.cost.total,
                                                      .calls = row->sum.cost.calls,
                                                      .is_indirect = row->key & 1,
                                                      .order = row->key});
    fold_free(&by_edge);
    vector_sort_by(&graph->edges, order);
    sort_edges(graph);
}

void call_graph_free(struct call_graph *graph)
{
    cost_tree_free(&graph->tree);
    vector_free(&graph->functions);
    vector_free(&graph->edges);
}
