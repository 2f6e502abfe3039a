/*
 * Pairs entries with returns, and adds the calls up.
 *
 * An open call is known by its frame (abi/probes.h), and not by its thread. So fibers and
 * goroutines can switch and move as they like. A call that is left in any other way than by a
 * return or a C++ exception is abandoned: it is counted, but has no time of its own.
 */
#pragma once

#include "profile/durations.h"
#include "sources/probes/calls/plan.h"

struct open_call {
    struct probed_function *function;
    uint64_t bias; /* of that */
    uint64_t frame, return_address;
    uint64_t start, time_of_callees;
    struct open_call *parent, *child;
    uint64_t ancestry;     /* a bit for each function of it and its parents, which may share one */
    stack_id stack;        /* with its callers */
    stack_id traced_stack; /* only of traced functions, for a timeline */
    uint32_t depth, traced_depth;
    uint32_t sum; /* its position among the sums */
    thread_id thread;
    int32_t tid;
    uint16_t lost_entries;
    bool is_in_recursion;
    bool may_have_ended; /* before its return site had a probe, which then sees other calls too */
};

struct process_calls {
    struct map by_frame;     /* of the innermost call there; others have jumped to it */
    struct map innermost;    /* frames, by thread */
    struct open_call *spare; /* the memory of one that has ended, or NULL */
    struct map thrown;       /* the frame at which an exception began, by thread */
};

struct call_sums {
    /* Its owner sets these. */
    struct resolver *resolver;
    struct profile *profile;
    const struct tracing *tracing;
    type_id type;

    VECTOR(struct event) sums;
    struct map sum_positions; /* by thread and stack */
    struct duration_table durations;
    bool has_switched_stacks;
};

void call_sums_free(struct call_sums *sums);
/* For calls that are known only by their number. */
void call_sums_add(struct call_sums *sums, thread_id thread, stack_id stack, uint64_t calls);
/* Passes on what has been added since the last time. */
void call_sums_pass_on(struct call_sums *sums);

static inline struct open_call *open_call_at(const struct process_calls *calls, uint64_t frame)
{
    return map_pointer(&calls->by_frame, frame);
}

/* The thread's innermost call, as far as that is known; or NULL. */
struct open_call *open_call_of_thread(const struct process_calls *calls, int32_t tid);
/* Copies the call. Whatever else is open at its frame, or under its parent, is abandoned. */
void pairing_enter(struct process_calls *calls, struct call_sums *sums,
                   const struct open_call *call);
/* For any record but an entry's. */
void pairing_step(struct process_calls *calls, struct call_sums *sums,
                  const struct call_record *record);
/* With the calls under it. */
void pairing_abandon(struct process_calls *calls, struct open_call *call);
/* Abandons all. It can be used again. */
void process_calls_free(struct process_calls *calls);
