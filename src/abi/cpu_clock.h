/* The kernel's CPU clocks. The C library has names only for the exact one. */
#pragma once

#include "abi/types.h"

enum cpu_clock {
    CPU_CLOCK_TICKS = 0,      /* goes up by a whole tick at each one that meets the task running */
    CPU_CLOCK_USER_TICKS = 1, /* likewise, if that is in user mode */
    CPU_CLOCK_EXACT = 2,
};

/* These give a clockid_t. */
static inline int cpu_clock_of_process(int32_t pid, enum cpu_clock kind)
{
    return (int)(~(uint32_t)pid << 3 | kind);
}

/* Only for a thread of the caller's own process. */
static inline int cpu_clock_of_thread(int32_t tid, enum cpu_clock kind)
{
    return cpu_clock_of_process(tid, kind) | 4;
}
