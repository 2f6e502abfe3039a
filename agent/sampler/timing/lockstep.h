/*
 * Tells whether the kernel's tick is a fair sample of a thread.
 *
 * Work that a timer starts can keep in step with the tick, which then meets it always at the same
 * place, or never. With a timer slower than the tick, the ticks that meet the thread then come at
 * fixed points of a cycle. With a faster one, they are more than its CPU time accounts for. Only
 * the ticks soon after a sleep can be in step with anything.
 */
#pragma once

#include "abi/types.h"

enum {
    /* Most periods that people choose share a factor with one of these two numbers of ticks. */
    LOCKSTEP_CYCLES = 2,
    LOCKSTEP_CYCLE_MAX = 25,
};

/* A zeroed one trusts the tick. */
struct lockstep {
    long sleeps;          /* the thread's voluntary switches, at the latest tick */
    unsigned since_sleep; /* ticks */
    uint8_t hits[LOCKSTEP_CYCLES]
                [LOCKSTEP_CYCLE_MAX]; /* first ticks after a sleep, by their place */
    bool is_periodic;
    int64_t surplus; /* of those ticks over the CPU time, beyond what chance gives */
};

/* Call it at each tick, with what the thread's two clocks have gained. True if it is not fair. */
bool lockstep_observe(struct lockstep *lockstep, uint64_t tick, uint64_t by_ticks, uint64_t exact);
