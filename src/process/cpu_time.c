#include "process/cpu_time.h"

#include "abi/cpu_clock.h"
#include "base/system.h"

static int64_t nanoseconds_in(struct timeval time)
{
    return (int64_t)time.tv_sec * (int64_t)SECOND + (int64_t)time.tv_usec * 1000;
}

struct cpu_time cpu_time_of_usage(const struct rusage *usage)
{
    int64_t system = nanoseconds_in(usage->ru_stime);
    return (struct cpu_time){nanoseconds_in(usage->ru_utime) + system, system};
}

static bool read_clock(int32_t pid, enum cpu_clock kind, uint64_t *time)
{
    struct timespec value;
    if (clock_gettime(cpu_clock_of_process(pid, kind), &value) != 0)
        return false;
    *time = nanoseconds_of(value);
    return true;
}

bool cpu_time_of_process(int32_t pid, uint64_t *total)
{
    return read_clock(pid, CPU_CLOCK_EXACT, total);
}

bool cpu_ticks_of_process(int32_t pid, struct tick_counts *ticks)
{
    uint64_t user;
    if (!read_clock(pid, CPU_CLOCK_TICKS, &ticks->all) ||
        !read_clock(pid, CPU_CLOCK_USER_TICKS, &user))
        return false;
    ticks->system = ticks->all - min_u64(ticks->all, user);
    return true;
}

uint64_t cpu_tick_length(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return nanoseconds_of(tick);
}
