#include "formats/gmon/arc_graph.h"

#include <math.h>

/* The number of paths can be exponential, so one with less of the whole is not followed. */
#define SMALLEST_SHARE 1e-5

struct arc {
    uint32_t callee;
    uint64_t calls;
};

struct arc_node {
    frame_id frame;
    uint64_t weight, samples;
    VECTOR(struct arc) arcs;

    bool is_called, is_visited;
    uint32_t next_arc;
    uint32_t rank;   /* from 1; above that of every callee, unless the call closes a cycle */
    double calls_in; /* without those that close a cycle */
    double total;    /* with the callees' */
    double unplaced; /* the part of it on paths that were not followed */
    double placed;   /* the part of it that has been passed on */
    uint64_t placed_weight, placed_samples;
};

struct visit {
    uint32_t node;
    stack_id caller;
    double part; /* of the node */
};

struct walk {
    struct arc_node *nodes;
    struct profile *profile;
    struct event event;
    struct sink *sink;
    double smallest;
    VECTOR(uint32_t) ranked;
    VECTOR(struct visit) pending;
};

void arc_graph_free(struct arc_graph *graph)
{
    vector_for_each (node, &graph->nodes)
        vector_free(&node->arcs);
    vector_free(&graph->nodes);
    map_free(&graph->positions);
    map_free(&graph->calls);
}

static uint32_t position_of(struct arc_graph *graph, frame_id frame)
{
    uint32_t position = map_position(&graph->positions, frame);
    if (position == graph->nodes.count)
        vector_push(&graph->nodes, (struct arc_node){.frame = frame});
    return position;
}

void arc_graph_add_time(struct arc_graph *graph, frame_id function, uint64_t weight,
                        uint64_t samples)
{
    uint32_t position = position_of(graph, function);
    graph->nodes.items[position].weight += weight;
    graph->nodes.items[position].samples += samples;
}

void arc_graph_add_calls(struct arc_graph *graph, frame_id caller, frame_id callee, uint64_t count)
{
    uint32_t from = position_of(graph, caller);
    uint32_t to = position_of(graph, callee);
    struct arc_node *node = &graph->nodes.items[from];
    union map_value *known = map_insert(&graph->calls, key_of_pair(from, to));
    if (!known->number) {
        vector_push(&node->arcs, (struct arc){.callee = to});
        known->number = node->arcs.count;
    }
    node->arcs.items[known->number - 1].calls += count;
    graph->nodes.items[to].is_called |= from != to;
}

static void rank_from(struct walk *walk, uint32_t root)
{
    vector_push(&walk->pending, (struct visit){.node = root});
    walk->nodes[root].is_visited = true;
    while (walk->pending.count) {
        uint32_t position = vector_last(&walk->pending)->node;
        struct arc_node *node = &walk->nodes[position];
        if (node->next_arc == node->arcs.count) {
            vector_push(&walk->ranked, position);
            node->rank = (uint32_t)walk->ranked.count;
            walk->pending.count--;
            continue;
        }
        uint32_t callee = node->arcs.items[node->next_arc++].callee;
        if (!walk->nodes[callee].is_visited)
            vector_push(&walk->pending, (struct visit){.node = callee});
        walk->nodes[callee].is_visited = true;
    }
}

/* The part of the callee that belongs to this caller. */
static double share_of(const struct walk *walk, const struct arc_node *caller,
                       const struct arc *arc)
{
    const struct arc_node *callee = &walk->nodes[arc->callee];
    return callee->rank < caller->rank ? (double)arc->calls / callee->calls_in : 0;
}

static void add_up_totals(struct walk *walk, size_t count)
{
    for (int called = 0; called < 2; called++)
        for (uint32_t i = 0; i < count; i++)
            if (!walk->nodes[i].is_visited && walk->nodes[i].is_called == called)
                rank_from(walk, i);
    for (const struct arc_node *node = walk->nodes; node < walk->nodes + count; node++)
        vector_for_each (arc, &node->arcs)
            if (walk->nodes[arc->callee].rank < node->rank)
                walk->nodes[arc->callee].calls_in += (double)arc->calls;
    vector_for_each (position, &walk->ranked) {
        struct arc_node *node = &walk->nodes[*position];
        node->total = (double)node->weight;
        walk->smallest += node->total * SMALLEST_SHARE;
        vector_for_each (arc, &node->arcs)
            node->total += share_of(walk, node, arc) * walk->nodes[arc->callee].total;
    }
}

/* Rounds so that the parts add up to the whole. */
static uint64_t take_part(uint64_t whole, double placed, uint64_t *taken)
{
    uint64_t due = placed > 1 - 1e-9 ? whole : (uint64_t)roundl((long double)whole * placed);
    uint64_t part = due - *taken;
    *taken = due;
    return part;
}

static bool visit_next(struct walk *walk, struct error *error)
{
    struct visit visit = walk->pending.items[--walk->pending.count];
    struct arc_node *node = &walk->nodes[visit.node];
    struct sum *sum = &walk->event.sum;
    sum->stack = node->frame ? profile_add_stack(walk->profile, visit.caller, node->frame) : 0;
    vector_for_each (arc, &node->arcs) {
        struct visit next = {arc->callee, sum->stack, visit.part * share_of(walk, node, arc)};
        if (next.part * walk->nodes[arc->callee].total > walk->smallest)
            vector_push(&walk->pending, next);
        else
            walk->nodes[arc->callee].unplaced += next.part;
    }
    node->placed += visit.part;
    sum->weight = take_part(node->weight, node->placed, &node->placed_weight);
    sum->samples = take_part(node->samples, node->placed, &node->placed_samples);
    return (!sum->weight && !sum->samples) || walk->sink->accept(walk->sink, &walk->event, error);
}

static bool pass_on_calls(const struct walk *walk, const struct arc_node *node, struct error *error)
{
    struct event event = {.kind = EVENT_CALL_SUM, .thread = walk->event.thread, .cpu = CPU_UNKNOWN};
    stack_id caller = node->frame ? profile_add_stack(walk->profile, 0, node->frame) : 0;
    vector_for_each (arc, &node->arcs) {
        stack_id stack = profile_add_stack(walk->profile, caller, walk->nodes[arc->callee].frame);
        event.call_sum =
            (struct call_sum){.type = walk->event.sum.type, .stack = stack, .calls = arc->calls};
        if (!walk->sink->accept(walk->sink, &event, error))
            return false;
    }
    return true;
}

bool arc_graph_pass_on(struct arc_graph *graph, struct profile *profile, const struct event *model,
                       struct sink *sink, struct error *error)
{
    if (!graph->nodes.count)
        return true;
    struct walk walk = {
        .nodes = graph->nodes.items, .profile = profile, .event = *model, .sink = sink};
    add_up_totals(&walk, graph->nodes.count);
    bool passed = true;
    for (size_t i = walk.ranked.count; passed && i-- > 0;) {
        const struct arc_node *node = &walk.nodes[walk.ranked.items[i]];
        struct visit root = {walk.ranked.items[i], 0, node->calls_in > 0 ? node->unplaced : 1};
        vector_push(&walk.pending, root);
        while (passed && walk.pending.count)
            passed = visit_next(&walk, error);
        passed = passed && pass_on_calls(&walk, node, error);
    }
    vector_free(&walk.ranked);
    vector_free(&walk.pending);
    return passed;
}
