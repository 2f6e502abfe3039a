/* The CPU time that the kernel has charged to a process. Anyone may read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* Nanoseconds. They are signed, since differences are kept in this form too. */
struct cpu_time {
    int64_t total;
    int64_t system; /* the part of it in the kernel */
};

static inline void cpu_time_add(struct cpu_time *sum, struct cpu_time more)
{
    sum->total += more.total;
    sum->system += more.system;
}

static inline struct cpu_time cpu_time_minus(struct cpu_time time, struct cpu_time less)
{
    return (struct cpu_time){time.total - less.total, time.system - less.system};
}

struct cpu_time cpu_time_of_usage(const struct rusage *usage);

/*
 * Of all its threads, also those that have ended. False once it has been waited for. It lags by up
 * to a tick for each thread that is on a CPU.
 */
bool cpu_time_of_process(int32_t pid, uint64_t *total);

/* The kernel knows the mode only at its ticks, and divides the total as they fell. */
struct tick_counts {
    uint64_t all, system; /* nanoseconds */
};

bool cpu_ticks_of_process(int32_t pid, struct tick_counts *ticks);
/* The time from one tick to the next. */
uint64_t cpu_tick_length(void);
