/* Spends a known amount of CPU time, whatever else the machine is doing. */
#pragma once

#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Between two readings of the clock, which are system calls. */
#ifndef BURN_STEPS
#define BURN_STEPS 100000
#endif

static inline __attribute__((always_inline)) void burn(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (volatile int i = 0; i < BURN_STEPS; i++)
            ;
}
