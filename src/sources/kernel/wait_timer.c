#include "sources/kernel/wait_timer.h"

#include "base/system.h"

#define SWEEP_INTERVAL_MIN (50 * MILLISECOND)
#define SWEEP_INTERVAL_MAX SECOND
/* So that a target that switches fast from the start is soon known for it. */
#define FIRST_REVIEWS (25 * MILLISECOND)

enum {
    /* Sweeps are this many times as far apart as they take. */
    SWEEP_PACE = 500,
    SWEEP_ROUNDS_MAX = 64,
    SWITCHES_A_SECOND_TO_MOVE = 50000,
};

static void sweep(struct wait_timer *timer)
{
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    bool is_finished = loaded_bpf_sweep_waits(timer->bpf);
    uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    source_set_merge(timer->feed->request->set, kernel_clock());
    for (int round = 1; round < SWEEP_ROUNDS_MAX && !is_finished; round++) {
        is_finished = loaded_bpf_sweep_waits(timer->bpf);
        source_set_merge(timer->feed->request->set, kernel_clock());
    }
    timer->next_sweep =
        kernel_clock() + min_u64(SWEEP_INTERVAL_MIN + SWEEP_PACE * cost, SWEEP_INTERVAL_MAX);
}

/* The program keeps only the clock of --wall to the target. */
static bool may_move(const event_list *events, const struct counters *counters)
{
    return events_wall(events) && events->count == 1 && !counters->per_cpu;
}

/* Since the last call. A sum over threads falls when one ends. */
static bool switches_fast(struct wait_timer *timer, uint64_t switches, uint64_t time)
{
    uint64_t gained = switches - min_u64(switches, timer->switches);
    bool is_fast = gained * SECOND > SWITCHES_A_SECOND_TO_MOVE * (time - timer->counted_at);
    timer->switches = switches;
    timer->counted_at = time;
    return is_fast;
}

void wait_timer_look_ahead(struct wait_timer *timer, const event_list *events,
                           const struct counters *counters)
{
    if (counters->target->kind != TARGET_PROCESSES || !may_move(events, counters))
        return;
    timer->counted_at = kernel_clock();
    timer->switches = counters_count_switches(counters);
}

void wait_timer_place_counters(struct wait_timer *timer, struct counters *counters)
{
    if (timer->counted_at &&
        switches_fast(timer, counters_count_switches(counters), kernel_clock()))
        counters_prefer_cpus(counters);
}

bool wait_timer_start(struct wait_timer *timer, struct loaded_bpf *bpf,
                      const struct kernel_feed *feed, struct counters *counters,
                      struct error *error)
{
    const event_list *events = feed->request->events;
    if (!events_wall(events))
        return true;
    if (!loaded_bpf_watch_waits(bpf))
        return fail_errno(error, "Use --sampler signal, or for -p, --sampler ptrace.",
                          "cannot attach the BPF program to the scheduler");
    *timer = (struct wait_timer){.bpf = bpf, .feed = feed, .started_at = kernel_clock()};
    timer->counted_at = timer->started_at;
    timer->counters = may_move(events, counters) ? counters : NULL;
    if (feed->request->target->kind != TARGET_COMMAND)
        sweep(timer);
    return true;
}

static void review_switches(struct wait_timer *timer, uint64_t time)
{
    if (!switches_fast(timer, loaded_bpf_switches(timer->bpf), time))
        return;
    counters_move_to_cpus(TAKE(timer->counters));
    resolver_distrust_tasks(timer->feed->resolver);
}

uint64_t wait_timer_review(struct wait_timer *timer, uint64_t time)
{
    if (!timer->bpf)
        return UINT64_MAX;
    if (time >= timer->next_sweep)
        sweep(timer);
    if (timer->counters && time >= timer->counted_at + FIRST_REVIEWS)
        review_switches(timer, time);
    return max_u64(time - timer->started_at, FIRST_REVIEWS);
}

void wait_timer_flush(struct wait_timer *timer)
{
    if (timer->bpf)
        sweep(timer);
}

void wait_timer_stop(struct wait_timer *timer)
{
    wait_timer_flush(timer);
    *timer = (struct wait_timer){0};
}
