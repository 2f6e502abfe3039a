#include "sampler/timing/lockstep.h"

#include <sys/resource.h>
#include <time.h>

enum {
    /* After so many ticks without a sleep, being off by one no longer matters. */
    BURST_TICKS = 6,
    /* The counts are then halved, so that they follow a change in what the thread does. */
    HITS_MAX = 96,
    /* How many standard deviations chance is allowed. */
    DEVIATIONS = 4,
    SURPLUS_TICKS_MAX = 10,
};

/* Counts one more hit. True if they fall on the same places far more often than by chance. */
static bool is_uneven_with(uint8_t *hits, unsigned length, uint64_t tick_number)
{
    hits[tick_number % length]++;
    int64_t count = 0;
    int64_t pairs = 0;
    for (unsigned i = 0; i < length; i++) {
        count += hits[i];
        pairs += hits[i] * (hits[i] - 1) / 2;
    }
    for (unsigned i = 0; i < length && count >= HITS_MAX; i++)
        hits[i] /= 2;
    int64_t expected = count * (count - 1) / 2 / length + 1;
    int64_t excess = pairs - expected - expected / 4;
    return excess > 0 && excess * excess > expected * DEVIATIONS * DEVIATIONS;
}

static void note_first_tick(struct lockstep *lockstep, uint64_t tick)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t number = ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) / tick;
    lockstep->is_periodic = false;
    for (unsigned i = 0; i < LOCKSTEP_CYCLES; i++)
        lockstep->is_periodic |= is_uneven_with(lockstep->hits[i], LOCKSTEP_CYCLE_MAX - i, number);
}

bool lockstep_observe(struct lockstep *lockstep, uint64_t tick, uint64_t by_ticks, uint64_t exact)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    lockstep->since_sleep = usage.ru_nvcsw == lockstep->sleeps ? lockstep->since_sleep + 1 : 0;
    lockstep->sleeps = usage.ru_nvcsw;
    if (lockstep->since_sleep >= BURST_TICKS)
        return false;
    if (!lockstep->since_sleep)
        note_first_tick(lockstep, tick);
    int64_t limit = SURPLUS_TICKS_MAX * (int64_t)tick;
    int64_t surplus = lockstep->surplus + (int64_t)(by_ticks - tick / 3) - (int64_t)exact;
    lockstep->surplus = surplus < 0 ? 0 : surplus > 2 * limit ? 2 * limit : surplus;
    return lockstep->is_periodic || lockstep->surplus > limit;
}
