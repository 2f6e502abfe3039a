#include "sampler/timing/switch_rate.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/*
 * In microseconds. Work that a timer starts needs the user timer (lockstep.h), and the usual slack
 * of timers keeps its switches further apart than HIGH_SPACING.
 */
enum {
    HIGH_WINDOW = 10000,
    HIGH_SPACING = 50,
    CALM_WINDOW = 200000,
    CALM_SPACING = 100,
};

bool switch_rate_observe(struct switch_rate *rate)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
    uint64_t elapsed = now - rate->counted_at;
    struct rusage usage;
    if (elapsed < (rate->is_high ? CALM_WINDOW : HIGH_WINDOW) ||
        getrusage(RUSAGE_THREAD, &usage) != 0)
        return false;
    uint64_t switches = (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
    bool was_high = rate->is_high;
    bool is_high = rate->counted_at &&
                   (switches - rate->switches) * (was_high ? CALM_SPACING : HIGH_SPACING) > elapsed;
    *rate = (struct switch_rate){switches, now, is_high};
    return is_high != was_high;
}
