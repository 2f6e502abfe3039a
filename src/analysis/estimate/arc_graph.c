#include "analysis/estimate/estimate.h"

void arc_graph_free(struct arc_graph *graph)
{
    vector_for_each (node, &graph->nodes) {
        vector_free(&node->routes);
        vector_free(&node->unfinished);
    }
    vector_free(&graph->nodes);
    vector_free(&graph->arcs);
    map_free(&graph->node_positions);
    map_free(&graph->arc_positions);
}

static uint32_t position_of(struct arc_graph *graph, frame_id frame)
{
    uint32_t position = map_position(&graph->node_positions, frame);
    if (position == graph->nodes.count)
        vector_push(&graph->nodes, (struct arc_node){.frame = frame});
    return position;
}

static void add_arc(struct arc_graph *graph, struct arc_site site, uint32_t callee, uint64_t weight,
                    uint64_t count)
{
    uint32_t position = map_position(&graph->arc_positions, key_of_pair(site.line, callee));
    if (position == graph->arcs.count) {
        struct arc added = {position_of(graph, site.function), callee, .site = site.line};
        vector_push(&graph->arcs, added);
    }
    struct arc *arc = &graph->arcs.items[position];
    arc->weight = add_saturating(arc->weight, weight);
    arc->count = add_saturating(arc->count, count);
}

void arc_graph_add_own(struct arc_graph *graph, struct arc_site site, uint64_t weight,
                       uint64_t samples)
{
    if (weight)
        add_arc(graph, site, NO_POSITION, weight, samples);
}

void arc_graph_add_calls(struct arc_graph *graph, struct arc_site caller, frame_id callee,
                         uint64_t calls, uint64_t weight)
{
    position_of(graph, caller.function);
    uint32_t position = position_of(graph, callee);
    graph->nodes.items[position].is_called |= caller.function != callee;
    add_arc(graph, caller, position, graph->lacks_arc_costs ? calls : weight, calls);
}

void arc_graph_add_total(struct arc_graph *graph, frame_id function, uint64_t total,
                         uint64_t recursive_calls)
{
    uint32_t position = position_of(graph, function);
    struct arc_node *node = &graph->nodes.items[position];
    node->total = add_saturating(node->total, total);
    node->recursive_calls = add_saturating(node->recursive_calls, recursive_calls);
}

void arc_graph_note(const struct arc_graph *graph, struct profile *profile, const char *input)
{
    bool has_arcs = false;
    vector_for_each (node, &graph->nodes)
        has_arcs |= node->is_called;
    if (!has_arcs && !graph->has_rough_arc_costs) {
        profile_add_note(profile, "The input holds no callers, so each total is an own cost.");
        return;
    }
    profile_add_property(profile, PROPERTY_ESTIMATED_STACKS, input);
    profile_add_note(profile, "There are no stacks in %s, only a call graph. %s", input,
                     graph->lacks_arc_costs
                         ? "As in gprof, a function's time is divided among its callers by their "
                           "number of calls."
                     : graph->has_rough_arc_costs
                         ? "Totals and calls are its own, but the cost of each caller's calls is "
                           "missing or does not add up, and is estimated."
                         : "Totals and calls are its own, but paths of more than two functions "
                           "are estimated.");
}

char *warning_of_estimated_stacks(const struct profile *profile, const char *name)
{
    const char *input = profile_property(profile, PROPERTY_ESTIMATED_STACKS);
    return input ? format_string("%s: its stacks are estimates, since %s holds only a call graph",
                                 name, input)
                 : NULL;
}
