/*
 * Tells whether a thread switches too often to have a user timer.
 *
 * The kernel sets the processor's timer whenever such a thread gets or leaves a CPU. In a virtual
 * machine that takes several times as long as the switch itself. Ticks cost nothing there.
 */
#pragma once

#include "abi/types.h"

/* A zeroed one is of a calm thread. */
struct switch_rate {
    uint64_t switches, counted_at;
    bool is_high;
};

/* Call it at each tick, in the thread itself. True if `is_high` has changed. */
bool switch_rate_observe(struct switch_rate *rate);
