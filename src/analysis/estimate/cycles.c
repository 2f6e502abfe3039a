/*
 * Routes through a cycle that give each member its stated total.
 *
 * They grow upwards from where cost leaves the cycle. A member whose total is larger tends to be
 * further out, so the members take turns from the smallest up. Each puts itself on top of routes
 * that lack it, until its total is reached. To get at them it may go through other members, which
 * costs those nothing where the route has them already: that is recursion.
 */
#include "analysis/estimate/estimate.h"

#include "profile/gap.h"

#include <math.h>

enum {
    PATIENCE_FOR_EACH_ARC = 2000,
    THOROUGH_STEPS = 8000000, /* more than the cycles of most programs take */
};

/* A wish for routes. */
struct pull {
    uint32_t caller; /* NO_POSITION for those outside the cycle */
    struct arc *arc; /* from there, or NULL */
    uint64_t wanted;
    bool keeps_arc_costs;
    route_list *into;
    uint64_t largest_call; /* that can be a part of what it wants */
};

void estimate_begin_search(struct estimate *estimate, uint32_t start)
{
    estimate->nodes[start].search = ++estimate->search;
    estimate->nodes[start].reached_by = NO_POSITION;
    estimate->queue.count = 0;
    vector_push(&estimate->queue, start);
    estimate->patience += PATIENCE_FOR_EACH_ARC;
    estimate->patience_given += PATIENCE_FOR_EACH_ARC;
}

void estimate_search_along(struct estimate *estimate, const struct arc *arc)
{
    if (!arc_is_in_cycle(estimate, arc) || estimate->nodes[arc->callee].search == estimate->search)
        return;
    estimate->nodes[arc->callee].search = estimate->search;
    estimate->nodes[arc->callee].reached_by = (uint32_t)(arc - estimate->arcs);
    vector_push(&estimate->queue, arc->callee);
}

/*
 * A search that cannot succeed goes through the whole cycle, and the larger that is, the more of
 * them there are. So after the first steps, each goes on from its last find only in proportion to
 * the cost that it lacks.
 */
static void renew_hope(struct estimate *estimate, uint64_t wanted)
{
    double left = fmin((double)(estimate->patience_given - THOROUGH_STEPS),
                       (double)(estimate->patience - PATIENCE_FOR_EACH_ARC) -
                           estimate->patience_per_weight * (double)wanted);
    estimate->gives_up_at = left > 0 ? (int64_t)left : 0;
}

static bool has_hope(const struct estimate *estimate)
{
    return estimate->patience > estimate->gives_up_at;
}

/* Gives its functions and arcs a new mark, and returns its length. */
static int64_t mark_route(struct estimate *estimate, const struct route *route)
{
    int64_t length = 0;
    estimate->mark++;
    for (uint32_t id = route->first_link; id; id = estimate->links.items[id].next, length++) {
        const struct route_link *link = &estimate->links.items[id];
        if (link->node != NO_POSITION)
            estimate->nodes[link->node].mark = estimate->mark;
        if (link->arc != NO_POSITION)
            estimate->arcs[link->arc].mark = estimate->mark;
    }
    return length;
}

static bool is_marked(const struct estimate *estimate, uint32_t node)
{
    return node != NO_POSITION && estimate->nodes[node].mark == estimate->mark;
}

static struct arc *arc_into(const struct estimate *estimate, uint32_t node)
{
    uint32_t position = estimate->nodes[node].reached_by;
    return position == NO_POSITION ? NULL : &estimate->arcs[position];
}

/* Most functions are in no route under them, which then need not be gone through. */
static int64_t mark_if_needed(struct estimate *estimate, const struct pull *pull, uint32_t top,
                              const struct route *route)
{
    bool is_needed = pull->caller != NO_POSITION && estimate->nodes[pull->caller].is_buried;
    for (const struct arc *arc; !is_needed && (arc = arc_into(estimate, top)); top = arc->caller)
        is_needed = estimate->nodes[arc->caller].is_buried;
    return 1 + mark_route(estimate, is_needed ? route : &(struct route){0});
}

/* How much of the marked route can go from `top` up to where the search began. */
static uint64_t capacity_above(struct estimate *estimate, const struct pull *pull, uint32_t top)
{
    uint64_t capacity = is_marked(estimate, pull->caller) ? 0 : pull->wanted;
    for (const struct arc *arc; capacity && (arc = arc_into(estimate, top)); top = arc->caller) {
        const struct arc_node *caller = &estimate->nodes[arc->caller];
        estimate->patience--;
        if (!is_marked(estimate, arc->caller))
            capacity = min_u64(capacity, caller->room);
        else if (!caller->may_recur)
            capacity = 0;
        if (pull->keeps_arc_costs && arc->mark != estimate->mark)
            capacity = min_u64(capacity, arc->weight);
    }
    return capacity;
}

static void put_on_top(struct estimate *estimate, struct route *route, struct arc *arc)
{
    estimate->nodes[arc->callee].is_buried = true;
    if (!is_marked(estimate, arc->caller))
        estimate->nodes[arc->caller].room -= route->weight;
    if (arc->mark != estimate->mark)
        arc->weight -= min_u64(arc->weight, route->weight);
    route->first_link = estimate_link(
        estimate, (struct route_link){arc->site, arc->caller, (uint32_t)(arc - estimate->arcs),
                                      route->first_link});
}

/* Takes a part of the route at `position`. The last of the list may get that position. */
static struct route split_off(route_list *routes, size_t position, uint64_t weight)
{
    struct route *route = &routes->items[position];
    struct route part = {weight, route->first_link};
    route->weight -= weight;
    if (!route->weight)
        *route = routes->items[--routes->count];
    return part;
}

static void take_routes_at(struct estimate *estimate, struct pull *pull, uint32_t top)
{
    route_list *routes = &estimate->nodes[top].unfinished;
    for (size_t i = routes->count; i-- > 0 && pull->wanted && has_hope(estimate);) {
        int64_t length = mark_if_needed(estimate, pull, top, &routes->items[i]);
        uint64_t weight = min_u64(routes->items[i].weight, capacity_above(estimate, pull, top));
        *(weight ? &estimate->steps_left : &estimate->patience) -= length;
        if (!weight || estimate_is_too_large(estimate))
            continue;
        struct route route = split_off(routes, i, weight);
        for (struct arc *arc = arc_into(estimate, top); arc; arc = arc_into(estimate, arc->caller))
            put_on_top(estimate, &route, arc);
        if (pull->arc)
            put_on_top(estimate, &route, pull->arc);
        vector_push(pull->into, route);
        pull->wanted -= weight;
        renew_hope(estimate, pull->wanted);
    }
}

/* Takes the routes that are nearest under `start`. */
static void pull_through(struct estimate *estimate, struct pull *pull, uint32_t start)
{
    estimate_begin_search(estimate, start);
    renew_hope(estimate, pull->wanted);
    for (size_t i = 0; i < estimate->queue.count && pull->wanted && has_hope(estimate); i++) {
        const struct arc_node *node = &estimate->nodes[estimate->queue.items[i]];
        take_routes_at(estimate, pull, estimate->queue.items[i]);
        if (!pull->wanted || (!node->room && !node->may_recur))
            continue;
        estimate->patience -= node->end_arc - node->first_arc;
        arc_for_each (arc, estimate, node)
            if (arc->callee != pull->caller && arc->callee != NO_POSITION &&
                arc->mean <= pull->largest_call &&
                (arc->weight || !pull->keeps_arc_costs ||
                 (node->may_recur && estimate->nodes[arc->callee].may_recur)))
                estimate_search_along(estimate, arc);
    }
}

static uint32_t link_through_gap(struct estimate *estimate, uint32_t node, uint32_t next)
{
    frame_id gap = profile_add_gap(estimate->profile, GAP_CALLS_UNKNOWN);
    next = estimate_link(estimate, (struct route_link){gap, NO_POSITION, NO_POSITION, next});
    if (node == NO_POSITION)
        return next;
    return estimate_link(estimate,
                         (struct route_link){estimate->nodes[node].frame, node, NO_POSITION, next});
}

/* The last resort: any routes of the `holders`, from the last, under a frame that says so. */
static void pull_across_gap(struct estimate *estimate, struct pull *pull, position_list *holders)
{
    size_t next = holders->count;
    while (next && pull->wanted && !estimate_is_too_large(estimate)) {
        uint32_t holder = holders->items[--next];
        route_list *routes = &estimate->nodes[holder].unfinished;
        for (size_t i = holder == pull->caller ? 0 : routes->count; i-- > 0 && pull->wanted;) {
            estimate->steps_left -= mark_route(estimate, &routes->items[i]);
            if (is_marked(estimate, pull->caller))
                continue;
            struct route route =
                split_off(routes, i, min_u64(routes->items[i].weight, pull->wanted));
            estimate->nodes[holder].is_buried = true;
            route.first_link = link_through_gap(estimate, pull->caller, route.first_link);
            vector_push(pull->into, route);
            pull->wanted -= route.weight;
        }
    }
    size_t kept = next;
    estimate->steps_left -= (int64_t)(holders->count - next);
    for (; next < holders->count; next++)
        if (estimate->nodes[holders->items[next]].unfinished.count)
            holders->items[kept++] = holders->items[next];
    holders->count = kept;
}

/* Two links of a route, with at most a gap between them. */
struct joint {
    uint32_t above, below;
};

/* Above the outermost of the functions that the present search has found. Zeros for none. */
static struct joint joint_above_found(const struct estimate *estimate, const struct route *route)
{
    uint32_t above = 0;
    for (uint32_t id = route->first_link; id; id = estimate->links.items[id].next) {
        uint32_t node = estimate->links.items[id].node;
        if (node == NO_POSITION)
            continue;
        if (above && estimate->nodes[node].search == estimate->search)
            return (struct joint){above, id};
        above = id;
    }
    return (struct joint){0};
}

static bool has_arc(struct estimate *estimate, uint32_t caller, uint32_t callee)
{
    arc_for_each (arc, estimate, &estimate->nodes[caller]) {
        estimate->patience--;
        if (arc->callee == callee)
            return true;
    }
    return false;
}

/* A copy of a route with `member` in the joint, after a gap unless it is called there. */
static uint32_t insert_member(struct estimate *estimate, uint32_t first, struct joint joint,
                              uint32_t member)
{
    uint32_t above = joint.above;
    uint32_t rest = estimate_link(estimate, (struct route_link){estimate->nodes[member].frame,
                                                                member, NO_POSITION, joint.below});
    if (!has_arc(estimate, estimate->links.items[above].node, member))
        rest = link_through_gap(estimate, NO_POSITION, rest);
    uint32_t copy = (uint32_t)estimate->links.count;
    for (uint32_t id = first, previous = 0; previous != above;
         id = estimate->links.items[id].next) {
        struct route_link link = estimate->links.items[previous = id];
        link.next = id == above ? rest : (uint32_t)estimate->links.count + 1;
        estimate_link(estimate, link);
    }
    return copy;
}

/*
 * A function that recurs may have been passed over by routes that have since grown beyond it. It
 * goes into those, above a callee. Taking them from the top would rob their true callers.
 */
static void splice_in(struct estimate *estimate, uint32_t member, const position_list *holders)
{
    struct arc_node *node = &estimate->nodes[member];
    estimate_begin_search(estimate, member);
    arc_for_each (arc, estimate, node)
        estimate_search_along(estimate, arc);
    renew_hope(estimate, node->room);
    for (size_t next = holders->count; next-- > 0 && node->room && has_hope(estimate);) {
        estimate->patience--;
        route_list *routes = &estimate->nodes[holders->items[next]].unfinished;
        for (size_t i = routes->count; i-- > 0 && node->room && has_hope(estimate);) {
            estimate->patience -= mark_route(estimate, &routes->items[i]);
            struct joint joint = joint_above_found(estimate, &routes->items[i]);
            if (!joint.above || is_marked(estimate, member) || estimate_is_too_large(estimate))
                continue;
            struct route route = split_off(routes, i, min_u64(routes->items[i].weight, node->room));
            route.first_link = insert_member(estimate, route.first_link, joint, member);
            node->room -= route.weight;
            node->is_buried = true;
            vector_push(routes, route);
            renew_hope(estimate, node->room);
        }
    }
}

static void take_turn(struct estimate *estimate, uint32_t member, position_list *holders)
{
    struct arc_node *node = &estimate->nodes[member];
    for (int is_strict = 1; is_strict >= 0; is_strict--) {
        arc_for_each (arc, estimate, node) {
            struct pull pull = {member,
                                arc,
                                min_u64(node->room, is_strict ? arc->weight : UINT64_MAX),
                                is_strict,
                                &node->unfinished,
                                is_strict ? arc->weight : node->total};
            if (pull.wanted && arc_is_in_cycle(estimate, arc))
                pull_through(estimate, &pull, arc->callee);
        }
    }
    if (node->room && node->may_recur)
        splice_in(estimate, member, holders);
    struct pull pull = {member, .wanted = node->room, .into = &node->unfinished};
    pull_across_gap(estimate, &pull, holders);
    node->room = pull.wanted;
    vector_push(holders, member);
}

/* Gives the callers outside their routes. The rest begins in the cycle, at its outermost member. */
static void finish_routes(struct estimate *estimate, const uint32_t *members, size_t count,
                          position_list *holders)
{
    AUTO_FREE struct pull *pulls = allocate(count, sizeof *pulls);
    for (size_t i = count; i-- > 0;) {
        struct arc_node *node = &estimate->nodes[members[i]];
        pulls[i] =
            (struct pull){NO_POSITION, NULL, node->demand, true, &node->routes, node->demand};
        pull_through(estimate, &pulls[i], members[i]);
    }
    for (size_t i = 0; i < count; i++) {
        pulls[i].keeps_arc_costs = false;
        pull_through(estimate, &pulls[i], members[i]);
    }
    for (size_t i = 0; i < count; i++)
        pull_across_gap(estimate, &pulls[i], holders);
    pulls[count - 1].wanted = pulls[count - 1].largest_call = UINT64_MAX;
    pull_through(estimate, &pulls[count - 1], members[count - 1]);
    for (size_t i = 0; i < count; i++) {
        struct arc_node *node = &estimate->nodes[members[i]];
        vector_for_each (route, &node->unfinished)
            vector_push(&node->routes, *route);
        vector_free(&node->unfinished);
    }
}

static int compare_totals(const void *left, const void *right, void *nodes)
{
    const struct arc_node *a = (const struct arc_node *)nodes + *(const uint32_t *)left;
    const struct arc_node *b = (const struct arc_node *)nodes + *(const uint32_t *)right;
    return compare_u64(a->total, b->total) ?: (a < b) - (a > b);
}

void estimate_route_cycle(struct estimate *estimate, uint32_t *members, size_t count)
{
    qsort_r(members, count, sizeof *members, compare_totals, estimate->nodes);
    AUTO_FREE position_list holders = {0};
    for (size_t i = count; i-- > 0;) {
        struct arc_node *node = &estimate->nodes[members[i]];
        node->unfinished = node->routes;
        node->routes = (route_list){0};
        node->room = node->total;
        vector_for_each (route, &node->unfinished)
            node->room -= min_u64(node->room, route->weight);
        vector_push(&holders, members[i]);
    }
    for (size_t i = 0; i < count && !estimate_is_too_large(estimate); i++)
        take_turn(estimate, members[i], &holders);
    finish_routes(estimate, members, count, &holders);
}
