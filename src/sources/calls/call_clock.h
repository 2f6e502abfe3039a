/* Turns the ticks of the hooks' cycle counter into times of kernel_clock(). */
#pragma once

#include <stdint.h>

struct clock_reading {
    uint64_t ticks, time;
};

struct call_clock {
    struct clock_reading first, anchor;
    double tick_length; /* in nanoseconds */
    uint64_t now;       /* in ticks. Nothing that a target says can be later. */
};

/* Takes a millisecond. */
void call_clock_init(struct call_clock *clock);
/* Reads the counter, and improves the rate without a jump in the times. */
void call_clock_update(struct call_clock *clock);

/* Of any number of ticks, but no longer than the clock has run. */
uint64_t call_clock_duration(const struct call_clock *clock, uint64_t ticks);

static inline uint64_t call_clock_time(const struct call_clock *clock, uint64_t ticks)
{
    ticks = ticks < clock->first.ticks ? clock->first.ticks
            : ticks > clock->now       ? clock->now
                                       : ticks;
    int64_t distance = (int64_t)(ticks - clock->anchor.ticks);
    return clock->anchor.time + (uint64_t)(int64_t)((double)distance * clock->tick_length);
}
