/* Gives each function its routes, and follows those from the roots. */
#include "analysis/estimate/estimate.h"

#include "base/text.h"

enum {
    /* The number of paths can be exponential, so less than this part of the whole is not divided.
     */
    FINEST_DIVISION = 10000,
    SIZE_FOR_ANY_GRAPH = 4 << 20,
    SIZE_FOR_EACH_ARC = 64,
    STEPS_FOR_EACH_SIZE = 64,
    FIRST_PATIENCE = 50000000,
};

struct visit {
    uint32_t node;
    stack_id caller;
    uint64_t weight;
};

struct walk {
    struct estimate estimate;
    bool lacks_arc_costs;
    uint64_t smallest;
    VECTOR(struct visit) pending;
    thread_id thread;
    type_id type;
    struct sink *sink;
    struct error *error;
    bool failed;
};

static void walk_free(struct walk *walk)
{
    vector_free(&walk->estimate.order);
    vector_free(&walk->estimate.links);
    vector_free(&walk->estimate.queue);
    vector_free(&walk->pending);
}

/* `amount` times `part` over `whole`. */
static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    long double share = part < whole ? (long double)amount * part / whole + 0.5L : amount;
    return share < amount ? (uint64_t)share : amount;
}

static int compare_arcs(const void *left, const void *right)
{
    const struct arc *a = left;
    const struct arc *b = right;
    if (a->caller != b->caller)
        return compare_u64(a->caller, b->caller);
    return compare_u64(b->weight, a->weight)
               ?: compare_u64(key_of_pair(a->callee, a->site), key_of_pair(b->callee, b->site));
}

static bool leads_down(const struct estimate *estimate, const struct arc *arc)
{
    return arc->callee != NO_POSITION &&
           estimate->nodes[arc->callee].component < estimate->nodes[arc->caller].component;
}

static bool prepare(struct walk *walk, struct arc_graph *graph)
{
    struct estimate *estimate = &walk->estimate;
    vector_sort(&graph->arcs, compare_arcs);
    uint64_t whole = 0;
    for (uint32_t i = 0; i < graph->arcs.count; i++) {
        struct arc *arc = &estimate->arcs[i];
        arc->mean = arc->count ? arc->weight / arc->count : 0;
        struct arc_node *caller = &estimate->nodes[arc->caller];
        caller->first_arc = caller->end_arc ? caller->first_arc : i;
        caller->end_arc = i + 1;
        whole = add_saturating(whole, arc->callee == NO_POSITION ? arc->weight : 0);
    }
    if (whole == UINT64_MAX)
        return fail(walk->error, "Check that the input is sound.",
                    "the costs add up to more than 64 bits can hold");
    walk->smallest = max_u64(whole / FINEST_DIVISION, 1);
    estimate->patience_per_weight = FIRST_PATIENCE / (double)max_u64(whole, 1);
    if (graph->has_rough_arc_costs)
        estimate_as_one_component(estimate);
    else
        estimate_find_components(estimate, !graph->lacks_arc_costs);
    vector_for_each (arc, &graph->arcs)
        if (leads_down(estimate, arc))
            estimate->nodes[arc->callee].demand =
                add_saturating(estimate->nodes[arc->callee].demand, arc->weight);
    bool tells_recursion = false;
    vector_for_each (node, &graph->nodes)
        tells_recursion |= node->recursive_calls > 0;
    vector_for_each (node, &graph->nodes)
        node->may_recur = node->recursive_calls || !tells_recursion;
    return true;
}

/* An arc gets less than it states if its callee has too little for all its callers. */
static uint64_t grant(const struct walk *walk, const struct arc *arc)
{
    struct arc_node *callee = &walk->estimate.nodes[arc->callee];
    uint64_t weight = walk->lacks_arc_costs || callee->supply < callee->demand
                          ? share_of(callee->supply, arc->weight, callee->demand)
                          : min_u64(arc->weight, callee->supply);
    callee->demand -= min_u64(callee->demand, arc->weight);
    callee->supply -= weight;
    return weight;
}

static void add_steps(struct walk *walk, struct arc_node *node)
{
    struct estimate *estimate = &walk->estimate;
    arc_for_each (arc, estimate, node) {
        uint64_t weight = arc->callee == NO_POSITION                 ? arc->weight
                          : arc->weight && leads_down(estimate, arc) ? grant(walk, arc)
                                                                     : 0;
        struct route_link step = {arc->site, arc->caller, (uint32_t)(arc - estimate->arcs), 0};
        if (weight)
            vector_push(&node->routes, (struct route){weight, estimate_link(estimate, step)});
    }
}

static int compare_routes(const void *left, const void *right)
{
    const struct route *a = left;
    const struct route *b = right;
    return compare_u64(b->weight, a->weight) ?: compare_u64(a->first_link, b->first_link);
}

static void find_routes(struct walk *walk)
{
    struct estimate *estimate = &walk->estimate;
    uint32_t *order = estimate->order.items;
    for (size_t first = 0, end = 0; first < estimate->order.count; first = end) {
        for (; end < estimate->order.count && estimate->nodes[order[end]].component == first; end++)
            add_steps(walk, &estimate->nodes[order[end]]);
        if (end - first > 1)
            estimate_route_cycle(estimate, order + first, end - first);
        for (size_t i = first; i < end; i++) {
            struct arc_node *node = &estimate->nodes[order[i]];
            vector_sort(&node->routes, compare_routes);
            vector_for_each (route, &node->routes)
                node->in_routes += route->weight;
            node->supply = node->in_routes;
        }
    }
}

static void pass_on(struct walk *walk, struct event event)
{
    event.thread = walk->thread;
    event.cpu = CPU_UNKNOWN;
    walk->failed = walk->failed || !walk->sink->accept(walk->sink, &event, walk->error);
}

static stack_id push_frame(struct estimate *estimate, stack_id stack, frame_id frame)
{
    estimate->steps_left--;
    return frame ? profile_add_stack(estimate->profile, stack, frame) : stack;
}

static void follow(struct walk *walk, struct visit *visit, struct route *route, uint64_t weight)
{
    struct estimate *estimate = &walk->estimate;
    if (!weight)
        return;
    route->weight -= weight;
    visit->weight -= weight;
    const struct route_link *link = &estimate->links.items[route->first_link];
    stack_id stack = push_frame(estimate, visit->caller, link->frame);
    while (link->next) {
        link = &estimate->links.items[link->next];
        stack = push_frame(estimate, stack, link->frame);
    }
    struct arc *last = &estimate->arcs[link->arc];
    if (last->callee != NO_POSITION) {
        vector_push(&walk->pending, (struct visit){last->callee, stack, weight});
        return;
    }
    uint64_t samples = share_of(last->count, weight, last->weight);
    last->count -= samples;
    last->weight -= weight;
    pass_on(walk,
            (struct event){EVENT_SUM, .sum = {walk->type, stack, weight, .samples = samples}});
}

/* Large routes get their share. The rest fills up small ones, so each is finished only once. */
static void divide(struct walk *walk, struct visit visit)
{
    struct arc_node *node = &walk->estimate.nodes[visit.node];
    uint64_t weight = visit.weight;
    vector_for_each (route, &node->routes) {
        uint64_t share = min_u64(share_of(route->weight, weight, node->in_routes), visit.weight);
        if (share < walk->smallest)
            break;
        follow(walk, &visit, route, share);
    }
    node->in_routes -= weight;
    while (visit.weight && node->routes.count) {
        struct route *route = vector_last(&node->routes);
        follow(walk, &visit, route, min_u64(route->weight, visit.weight));
        node->routes.count -= !route->weight;
    }
}

static void pass_on_calls(struct walk *walk, stack_id callers, struct arc *arc, uint64_t calls)
{
    struct estimate *estimate = &walk->estimate;
    stack_id stack = push_frame(estimate, push_frame(estimate, callers, arc->site),
                                estimate->nodes[arc->callee].frame);
    arc->count -= calls;
    pass_on(walk, (struct event){EVENT_CALL_SUM, .call_sum = {walk->type, stack, .calls = calls}});
}

/* The frames by which the present search has come to a function. */
static stack_id callers_in_search(struct estimate *estimate, uint32_t node)
{
    AUTO_FREE VECTOR(frame_id) frames = {0};
    for (uint32_t arc; (arc = estimate->nodes[node].reached_by) != NO_POSITION;) {
        vector_push(&frames, estimate->arcs[arc].site);
        node = estimate->arcs[arc].caller;
    }
    stack_id stack = 0;
    while (frames.count)
        stack = push_frame(estimate, stack, frames.items[--frames.count]);
    return stack;
}

/* A call counts as recursive if its stack has the callee twice, so each gets a way round. */
static void pass_on_recursive_calls(struct walk *walk, uint32_t callee)
{
    struct estimate *estimate = &walk->estimate;
    uint64_t left = estimate->nodes[callee].recursive_calls;
    estimate_begin_search(estimate, callee);
    for (size_t i = 0; i < estimate->queue.count && left && estimate->patience > 0; i++) {
        uint32_t caller = estimate->queue.items[i];
        arc_for_each (arc, estimate, &estimate->nodes[caller]) {
            uint64_t calls = arc->callee == callee ? min_u64(arc->count, left) : 0;
            if (calls)
                pass_on_calls(walk, callers_in_search(estimate, caller), arc, calls);
            left -= calls;
            estimate->patience--;
            estimate_search_along(estimate, arc);
        }
    }
}

static bool goes_on(struct walk *walk)
{
    if (!walk->failed && estimate_is_too_large(&walk->estimate))
        walk->failed = !fail(walk->error, "Profile a smaller part of the program.",
                             "the call graph is so tangled that its stacks need over %s frames",
                             count_text(walk->estimate.size_limit).text);
    return !walk->failed;
}

bool arc_graph_pass_on(struct arc_graph *graph, struct profile *profile, thread_id thread,
                       type_id type, struct sink *sink, struct error *error)
{
    uint64_t size = SIZE_FOR_ANY_GRAPH + SIZE_FOR_EACH_ARC * (uint64_t)graph->arcs.count;
    CLEANUP(walk_free)
    struct walk walk = {
        .estimate = {profile, graph->nodes.items, graph->arcs.items, graph->nodes.count,
                     .size_limit = profile->stacks.count + size,
                     .steps_left = (int64_t)(STEPS_FOR_EACH_SIZE * size),
                     .patience = FIRST_PATIENCE, .patience_given = FIRST_PATIENCE},
        .lacks_arc_costs = graph->lacks_arc_costs,
        .thread = thread,
        .type = type,
        .sink = sink,
        .error = error,
    };
    if (!graph->arcs.count)
        return true;
    if (!prepare(&walk, graph))
        return false;
    estimate_link(&walk.estimate, (struct route_link){0});
    find_routes(&walk);
    for (size_t i = walk.estimate.order.count; i-- > 0 && goes_on(&walk);) {
        uint32_t root = walk.estimate.order.items[i];
        divide(&walk, (struct visit){root, 0, graph->nodes.items[root].supply});
        while (walk.pending.count && goes_on(&walk))
            divide(&walk, walk.pending.items[--walk.pending.count]);
    }
    if (graph->hides_calls)
        return goes_on(&walk);
    walk.estimate.patience = FIRST_PATIENCE;
    for (uint32_t node = 0; node < graph->nodes.count && goes_on(&walk); node++)
        pass_on_recursive_calls(&walk, node);
    vector_for_each (arc, &graph->arcs)
        if (arc->callee != NO_POSITION && arc->count)
            pass_on_calls(&walk, 0, arc, arc->count);
    return !walk.failed;
}
