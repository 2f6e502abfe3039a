/*
 * A profile that holds no stacks: only each function's own cost, and the arcs from callers to
 * callees. Every output needs stacks, so they are estimated, and the profile says so.
 *
 * The estimate keeps what the input states: each own cost, each number of calls, each total, and
 * outside cycles the cost of each arc. It guesses only how an arc's cost divides further down.
 * A zeroed graph is empty.
 */
#pragma once

#include "base/map.h"
#include "profile/event.h"

/* Set if there are such stacks. It names the kind of input, as in "gmon.out". */
#define PROPERTY_ESTIMATED_STACKS "estimated_stacks"

struct arc_graph {
    /* As in gprof, a function's cost then goes to its callers by their share of its calls. */
    bool lacks_arc_costs;
    bool has_rough_arc_costs; /* they give way to the totals, as in a cycle */
    bool hides_calls;         /* they only help the estimate */
    VECTOR(struct arc_node) nodes;
    VECTOR(struct arc) arcs;
    struct map node_positions, arc_positions;
};

/* One frame stands for all of a function, and another may stand for a line of it. */
struct arc_site {
    frame_id function, line;
};

static inline struct arc_site whole_function(frame_id function)
{
    return (struct arc_site){function, function};
}

void arc_graph_free(struct arc_graph *graph);

/* These all add to what is there. */
void arc_graph_add_own(struct arc_graph *graph, struct arc_site site, uint64_t weight,
                       uint64_t samples);
/* `weight` is that of the calls and of all under them. The caller's frames are 0 if unknown. */
void arc_graph_add_calls(struct arc_graph *graph, struct arc_site caller, frame_id callee,
                         uint64_t calls, uint64_t weight);
/* What the arcs of a cycle cannot tell: the total, in which recursion counts once. */
void arc_graph_add_total(struct arc_graph *graph, frame_id function, uint64_t total,
                         uint64_t recursive_calls);

/* Passes on sums and call counts. It uses the graph up. */
bool arc_graph_pass_on(struct arc_graph *graph, struct profile *profile, thread_id thread,
                       type_id type, struct sink *sink, struct error *error);

/* Says in the profile what its stacks are worth. Once for an input is enough. */
void arc_graph_note(const struct arc_graph *graph, struct profile *profile, const char *input);
/* For an output or an input called `name`: NULL if its stacks are true. The caller frees it. */
char *warning_of_estimated_stacks(const struct profile *profile, const char *name);
