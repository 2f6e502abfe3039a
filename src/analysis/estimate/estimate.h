/*
 * What the parts of the estimate share.
 *
 * Cost is a flow that enters a function by its callers, and leaves by its routes. A route of a
 * function outside cycles is one step: its own cost on a line, or an arc. In a cycle it leads
 * through other members to such a step. Routes are found from the callees up, and followed from the
 * roots.
 */
#pragma once

#include "analysis/estimate/arc_graph.h"

#define NO_POSITION UINT32_MAX

struct arc {
    uint32_t caller, callee; /* an own cost has no callee */
    frame_id site;
    uint32_t mark;
    uint64_t mean;          /* weight of one call */
    uint64_t weight, count; /* what is still to be placed; the count is of calls, or of samples */
};

/* One frame of a route. Link 0 ends each. */
struct route_link {
    frame_id frame;
    uint32_t node, arc; /* a gap has neither */
    uint32_t next;
};

struct route {
    uint64_t weight;
    uint32_t first_link;
};

typedef VECTOR(struct route) route_list;

struct arc_node {
    frame_id frame;
    uint32_t first_arc, end_arc;
    uint32_t component; /* the members of a cycle share one; a callee's is never higher */
    uint64_t total, recursive_calls;
    bool is_called, may_recur;

    route_list routes;
    uint64_t in_routes;
    uint64_t demand, supply; /* of the callers that have had no share yet, and for them */

    /* In a cycle */
    route_list unfinished; /* routes that have come up as far as this function */
    uint64_t room;         /* the part of its total that is in no route yet */
    bool is_buried;        /* it may be in the unfinished routes of others */
    uint32_t mark, search, reached_by;
};

typedef VECTOR(uint32_t) position_list;

struct estimate {
    struct profile *profile;
    struct arc_node *nodes;
    struct arc *arcs;
    size_t node_count;
    position_list order; /* of the nodes, by component */
    VECTOR(struct route_link) links;
    uint64_t size_limit;    /* of links and stacks together */
    int64_t steps_left;     /* of all work */
    int64_t patience;       /* the steps that searches may still take */
    int64_t patience_given; /* so far */
    double patience_per_weight;
    int64_t gives_up_at; /* the present search does, when the patience is down to this */
    uint32_t mark, search;
    position_list queue;
};

#define arc_for_each(each, estimate, node)                                                         \
    for (struct arc *each = (estimate)->arcs + (node)->first_arc;                                  \
         (each) < (estimate)->arcs + (node)->end_arc; (each)++)

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + min_u64(b, UINT64_MAX - a);
}

static inline uint32_t estimate_link(struct estimate *estimate, struct route_link link)
{
    vector_push(&estimate->links, link);
    return (uint32_t)estimate->links.count - 1;
}

static inline bool estimate_is_too_large(const struct estimate *estimate)
{
    return estimate->steps_left < 0 ||
           estimate->links.count + estimate->profile->stacks.count > estimate->size_limit;
}

/* Whether it leads to another member of its caller's cycle. */
static inline bool arc_is_in_cycle(const struct estimate *estimate, const struct arc *arc)
{
    return arc->callee != NO_POSITION && arc->callee != arc->caller &&
           estimate->nodes[arc->callee].component == estimate->nodes[arc->caller].component;
}

/* Sets `order` and the components. Without cycles, an arc that closes one leads to a higher one. */
void estimate_find_components(struct estimate *estimate, bool with_cycles);
/* Instead, takes all functions for one cycle. */
void estimate_as_one_component(struct estimate *estimate);
/* Each member has the steps that leave the cycle as its routes, and gets whole routes instead. */
void estimate_route_cycle(struct estimate *estimate, uint32_t *members, size_t count);

/* A search for the members nearest to `start`. `queue` has them, each with its `reached_by`. */
void estimate_begin_search(struct estimate *estimate, uint32_t start);
void estimate_search_along(struct estimate *estimate, const struct arc *arc);
