/*
 * Follows which calls are open in each thread of a timeline, and passes the changes on.
 *
 * It is told only where a thread is, so its entries and exits nest whatever the filters have
 * dropped and whatever the input has lost. Zeroed and with its first three members set, it is
 * ready.
 */
#pragma once

#include "profile/event.h"

struct open_calls {
    const struct profile *profile; /* of the events that are passed on; borrowed */
    struct sink *next;
    bool as_sums; /* one sum for each stretch between two changes, in place of entries and exits */

    VECTOR(struct call_track) tracks;
    struct hash_index index;
    VECTOR(stack_id) entered;
    uint64_t latest;
};

/* From `time` on, a thread is in exactly the calls of `stack`. */
struct call_step {
    type_id type;
    int32_t pid, tid;
    thread_id thread; /* may be 0 if the stack is empty */
    int32_t cpu;
    uint64_t time;
    stack_id stack;
    bool is_call;      /* the leaf is entered now, and is to be counted */
    uint64_t from, to; /* calls are cut to this time */
};

/* Leaves it ready for another timeline. */
void open_calls_free(struct open_calls *calls);

bool open_calls_step(struct open_calls *calls, const struct call_step *step, struct error *error);
/* Ends the calls that are still open, as in a recording that was cut, at the latest step's time. */
bool open_calls_close(struct open_calls *calls, struct error *error);
