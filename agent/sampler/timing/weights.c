#include "sampler/timing/weights.h"

enum {
    /* In ticks: what one sample may be raised by, and how much system time is remembered for that.
     */
    RAISE_MAX = 3,
    DUE_MAX = 10,
    FADING = 32, /* each sample of user mode takes this part off that */
};

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

static int64_t rounding(const struct weights *weights)
{
    return (int64_t)(weights->tick + weights->period);
}

struct weights weights_new(uint64_t period, uint64_t tick, uint64_t phase, struct thread_clocks now)
{
    return (struct weights){.period = period, .tick = tick, .seen = now, .credit = phase};
}

void weights_note_user_time(struct weights *weights, uint64_t exact, uint64_t interval)
{
    int64_t limit = (int64_t)(DUE_MAX * weights->tick + weights->period);
    int64_t silent = (int64_t)(exact - weights->seen.exact - interval);
    weights->system_due = clamp(weights->system_due + silent, -limit, limit);
    weights->seen.exact = exact;
    /* What no tick has met for a while belongs to code that is over. */
    if (weights->system_due > rounding(weights))
        weights->system_due -= (weights->system_due - rounding(weights)) / FADING;
}

/*
 * The user timer measures system time far more finely than ticks do. So the ticks' weights follow
 * it wherever the two part by more than their rounding.
 */
static uint64_t weigh_system_ticks(struct weights *weights, uint64_t by_ticks, uint64_t exact)
{
    int64_t due = weights->system_due + (int64_t)exact;
    int64_t weight =
        clamp((int64_t)by_ticks, due - rounding(weights), due + (int64_t)weights->tick);
    weight = clamp(weight, 0, (int64_t)(by_ticks + RAISE_MAX * weights->tick));
    weights->system_due = due - weight;
    return (uint64_t)weight;
}

struct tick_sample weights_of_tick(struct weights *weights, struct thread_clocks now,
                                   bool has_user_timer)
{
    uint64_t all = now.ticks - weights->seen.ticks;
    uint64_t user = now.user_ticks - weights->seen.user_ticks;
    uint64_t system = all > user ? all - user : 0;
    uint64_t exact = now.exact - weights->seen.exact;
    weights->seen = now;
    struct tick_sample sample = {.in_kernel = system > user};
    /* Each user tick brings a signal at once. More of them mean that the signal was blocked. */
    if (user > weights->tick * 3 / 2)
        return (struct tick_sample){0};
    uint64_t weight = sample.in_kernel ? system : user;
    if (!has_user_timer) {
        sample.is_locked = lockstep_observe(&weights->lockstep, weights->tick, all, exact);
        weight = sample.is_locked ? 0 : weight;
    } else if (sample.in_kernel) {
        weight = weigh_system_ticks(weights, system, exact);
    } else {
        weights->system_due += (int64_t)exact;
        weight = 0;
    }
    weights->credit += weight;
    sample.weight = weights->credit - weights->credit % weights->period;
    weights->credit -= sample.weight;
    return sample;
}
