#include "sources/calls/call_clock.h"

#include "abi/calls_machine.h"
#include "base/system.h"

enum {
    READING_TRIES = 8
};

/* The tightest of several, since we can be interrupted between the two clocks. */
static struct clock_reading read_both(void)
{
    struct clock_reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < READING_TRIES; i++) {
        uint64_t before = cycle_counter();
        uint64_t time = kernel_clock();
        uint64_t width = cycle_counter() - before;
        if (width < narrowest)
            best = (struct clock_reading){before + width / 2, time};
        narrowest = min_u64(narrowest, width);
    }
    return best;
}

static void measure_rate(struct call_clock *clock)
{
    struct clock_reading latest = read_both();
    clock->tick_length = (double)(latest.time - clock->first.time) /
                         (double)max_u64(latest.ticks - clock->first.ticks, 1);
}

void call_clock_init(struct call_clock *clock)
{
    clock->anchor = clock->first = read_both();
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    measure_rate(clock);
    clock->now = cycle_counter();
}

void call_clock_update(struct call_clock *clock)
{
    clock->now = max_u64(clock->now, cycle_counter());
    if (clock->now - clock->anchor.ticks < clock->anchor.ticks - clock->first.ticks)
        return;
    clock->anchor = (struct clock_reading){clock->now, call_clock_time(clock, clock->now)};
    measure_rate(clock);
}

uint64_t call_clock_duration(const struct call_clock *clock, uint64_t ticks)
{
    return (uint64_t)((double)min_u64(ticks, clock->now - clock->first.ticks) * clock->tick_length);
}
