#include "analysis/call_graph.h"

#include "base/hash.h"
#include "base/map.h"

#define NONE UINT32_MAX

/* One node on the path from the root to where the walk is. */
struct step {
    uint32_t function, edge; /* NONE where there is none */
    function_id host;
};

struct builder {
    struct call_graph graph;
    struct hash_index function_index;
    struct map edges;        /* positions plus one, by caller and callee */
    struct map host_weights; /* by position and host */
    VECTOR(struct step) path;
    VECTOR(uint32_t) functions_on_path, edges_on_path; /* how often each is */
};

static uint32_t intern_function(struct builder *builder, const struct caption *caption)
{
    uint64_t hash = hash_mix(0, key_of_pair(caption->function, caption->line));
    hash_index_for_each (probe, &builder->function_index, hash) {
        const struct caption *known = &builder->graph.functions.items[probe.row].caption;
        if (known->function == caption->function && known->line == caption->line &&
            known->file == caption->file)
            return probe.row;
    }
    hash_index_add(&builder->function_index, hash, (uint32_t)builder->graph.functions.count);
    vector_push(&builder->graph.functions, (struct function_cost){.caption = *caption});
    vector_push(&builder->functions_on_path, 0);
    return (uint32_t)builder->graph.functions.count - 1;
}

static uint32_t intern_edge(struct builder *builder, uint32_t caller, uint32_t callee)
{
    union map_value *known = map_insert(&builder->edges, key_of_pair(caller, callee));
    if (!known->number) {
        vector_push(&builder->graph.edges, (struct call_edge){.caller = caller, .callee = callee});
        vector_push(&builder->edges_on_path, 0);
        known->number = builder->graph.edges.count;
    }
    return (uint32_t)known->number - 1;
}

static struct step enter_function(struct builder *builder, struct step caller,
                                  const struct call_node *node, const struct caption *caption)
{
    struct step step = {
        .function = intern_function(builder, caption),
        .edge = NONE,
        .host = caption->inlined ? caller.host : caption->function,
    };
    struct function_cost *cost = &builder->graph.functions.items[step.function];
    cost->self += node->self;
    cost->calls += node->calls;
    if (!builder->functions_on_path.items[step.function]++)
        cost->total += node->total;
    else
        cost->recursive_calls += node->calls;
    if (caption->inlined)
        map_insert(&builder->host_weights, key_of_pair(step.function, step.host))->number +=
            node->total;
    if (caller.function != NONE) {
        step.edge = intern_edge(builder, caller.function, step.function);
        builder->graph.edges.items[step.edge].calls += node->calls;
        if (!builder->edges_on_path.items[step.edge]++)
            builder->graph.edges.items[step.edge].weight += node->total;
    }
    return step;
}

static void leave_to_depth(struct builder *builder, uint32_t depth)
{
    while (builder->path.count > depth) {
        struct step step = builder->path.items[--builder->path.count];
        if (step.function != NONE)
            builder->functions_on_path.items[step.function]--;
        if (step.edge != NONE)
            builder->edges_on_path.items[step.edge]--;
    }
}

static void choose_hosts(struct builder *builder)
{
    AUTO_FREE uint64_t *largest = allocate(builder->graph.functions.count, sizeof *largest);
    map_for_each (entry, &builder->host_weights) {
        uint32_t position = (uint32_t)(entry->key >> 32);
        struct function_cost *cost = &builder->graph.functions.items[position];
        cost->caption.inlined = true;
        cost->host_count++;
        if (entry->value.number >= largest[position]) {
            largest[position] = entry->value.number;
            cost->host = (function_id)entry->key;
        }
    }
}

static int compare_costs(const void *left, const void *right, void *context)
{
    const struct function_cost *costs = context;
    const struct function_cost *a = &costs[*(const uint32_t *)left];
    const struct function_cost *b = &costs[*(const uint32_t *)right];
    int order = compare_u64(b->self, a->self);
    order = order ? order : compare_u64(b->total, a->total);
    order = order ? order : compare_u64(b->calls, a->calls);
    order = order ? order : strcmp(a->caption.name, b->caption.name);
    return order ? order : (a > b) - (a < b);
}

static int compare_edges(const void *left, const void *right)
{
    const struct call_edge *a = left;
    const struct call_edge *b = right;
    int order = compare_u64(b->weight, a->weight);
    order = order ? order : compare_u64(b->calls, a->calls);
    return order
               ? order
               : compare_u64(key_of_pair(a->caller, a->callee), key_of_pair(b->caller, b->callee));
}

static void sort_graph(struct call_graph *graph)
{
    uint32_t count = (uint32_t)graph->functions.count;
    AUTO_FREE struct function_cost *old = copy_bytes(graph->functions.items, count * sizeof *old);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    AUTO_FREE uint32_t *places = allocate(count, sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_costs, old);
    for (uint32_t i = 0; i < count; i++) {
        graph->functions.items[i] = old[order[i]];
        places[order[i]] = i;
    }
    vector_for_each (edge, &graph->edges) {
        edge->caller = places[edge->caller];
        edge->callee = places[edge->callee];
    }
    vector_sort(&graph->edges, compare_edges);
}

struct call_graph call_graph_build(const struct totals *totals)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(totals);
    struct builder builder = {0};
    vector_for_each (node, &tree.nodes) {
        const struct caption *caption = &tree.captions.items[node->caption];
        leave_to_depth(&builder, node->depth);
        struct step step = {.function = NONE, .edge = NONE};
        if (caption->function && builder.path.count)
            step = enter_function(&builder, *vector_last(&builder.path), node, caption);
        vector_push(&builder.path, step);
    }
    if (builder.graph.functions.count) {
        choose_hosts(&builder);
        sort_graph(&builder.graph);
    }
    hash_index_free(&builder.function_index);
    map_free(&builder.edges);
    map_free(&builder.host_weights);
    vector_free(&builder.path);
    vector_free(&builder.functions_on_path);
    vector_free(&builder.edges_on_path);
    return builder.graph;
}

void call_graph_free(struct call_graph *graph)
{
    vector_free(&graph->functions);
    vector_free(&graph->edges);
}
