/* One poll of one thread: what it has done since the last, and where it is now. */
#pragma once

#include "sources/ptrace/stop/stopper.h"
#include "sources/ptrace/tracked_threads.h"

/* What all polls share. */
struct polling {
    struct tracker tracker;
    struct thread_account_terms terms;
    struct stopper *stopper; /* NULL if another sampler takes the threads that run */
    bool may_cut_calls;      /* it also stops 32-bit programs, whose calls cannot be mended */
    uint64_t cut_calls;
    uint64_t busy_stops, distant_stops; /* of busy threads; those of them made from another CPU */

    /* Of the present round, for the stops that it asks for. */
    struct preemption preemption;
    uint64_t weight;
    uint64_t own_delay; /* as the round before ended */
};

/* Call it as soon as possible after waking. `since_previous` is the time since the round before. */
void poll_begin_round(struct polling *polling, uint64_t since_previous);
/* Call it last of all before waiting for the next. */
void poll_end_round(struct polling *polling);
/* True if it has run. It may set `has_ended`. */
bool poll_thread(struct polling *polling, struct tracked_thread *thread);
/* Counts a thread as having stayed where it is, without a poll. */
void poll_assume_settled(struct tracked_thread *thread, uint64_t until);
/* Makes samples of the stops that have ended. */
void poll_collect_stops(struct polling *polling);
