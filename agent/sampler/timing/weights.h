/*
 * Decides what each signal to one thread stands for.
 *
 * With a user timer (user_timer.h), its signals sample user mode, and the kernel's ticks only
 * system time. A tick's signal waits for the end of the system call or the fault, so it has the
 * caller's stack. Without a user timer the ticks sample both. What neither stands for is left to
 * the recorder, which sets the samples against the kernel's total.
 */
#pragma once

#include "sampler/timing/lockstep.h"

struct thread_clocks {
    uint64_t exact, ticks, user_ticks;
};

struct weights {
    uint64_t period, tick;
    struct thread_clocks seen;
    int64_t system_due; /* CPU time in which the user timer was silent, and no tick has placed */
    uint64_t credit;    /* of ticks, towards a whole period */
    struct lockstep lockstep;
};

struct tick_sample {
    uint64_t weight; /* 0 for no sample */
    bool in_kernel;
    bool is_locked; /* it is withheld, since the thread is in step with the tick */
};

/* `phase` is random, below the period. */
struct weights weights_new(uint64_t period, uint64_t tick, uint64_t phase,
                           struct thread_clocks now);
/* The user timer has fired, after `interval` of the thread's time or a multiple of it. */
void weights_note_user_time(struct weights *weights, uint64_t exact, uint64_t interval);
struct tick_sample weights_of_tick(struct weights *weights, struct thread_clocks now,
                                   bool has_user_timer);
