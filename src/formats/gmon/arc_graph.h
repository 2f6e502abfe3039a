/*
 * The time of each function and the number of calls between them, from which stacks are
 * estimated as gprof estimates totals: a function's time goes to its callers by their share of its
 * calls. A zeroed graph is empty.
 */
#pragma once

#include "base/map.h"
#include "profile/event.h"

struct arc_graph {
    VECTOR(struct arc_node) nodes;
    struct map positions; /* by frame */
    struct map calls;     /* by the positions of caller and callee */
};

void arc_graph_free(struct arc_graph *graph);

/* One frame stands for all of a function. `caller` is 0 if it is unknown. */
void arc_graph_add_time(struct arc_graph *graph, frame_id function, uint64_t weight,
                        uint64_t samples);
void arc_graph_add_calls(struct arc_graph *graph, frame_id caller, frame_id callee, uint64_t count);

/* Passes on sums and call counts, as copies of `model` with its thread and its sum's type. */
bool arc_graph_pass_on(struct arc_graph *graph, struct profile *profile, const struct event *model,
                       struct sink *sink, struct error *error);
