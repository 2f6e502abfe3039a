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
    kernel_queues_drain(timer->queues, kernel_clock());
    for (int round = 1; round < SWEEP_ROUNDS_MAX && !is_finished; round++) {
        is_finished = loaded_bpf_sweep_waits(timer->bpf);
        kernel_queues_drain(timer->queues, kernel_clock());
    }
    timer->next_sweep =
        kernel_clock() + min_u64(SWEEP_INTERVAL_MIN + SWEEP_PACE * cost, SWEEP_INTERVAL_MAX);
}

bool wait_timer_start(struct wait_timer *timer, struct loaded_bpf *bpf,
                      struct kernel_queues *queues, struct counters *counters, struct error *error)
{
    const struct kernel_feed *feed = queues->bpf.feed;
    const event_list *events = feed->sampling->events;
    if (!events_wall(events))
        return true;
    if (!loaded_bpf_watch_waits(bpf))
        return fail_errno(error, "Use --sampler signal, or for -p, --sampler ptrace.",
                          "cannot attach the BPF program to the scheduler");
    *timer = (struct wait_timer){.bpf = bpf, .queues = queues, .started_at = kernel_clock()};
    timer->counted_at = timer->started_at;
    /* The program keeps only the clock of --wall to the target. */
    timer->counters = !counters->per_cpu && events->count == 1 ? counters : NULL;
    if (feed->sampling->target->kind != TARGET_COMMAND)
        sweep(timer);
    return true;
}

void wait_timer_follow_renewal(struct wait_timer *timer)
{
    struct kernel_feed *feed = timer->bpf ? timer->queues->bpf.feed : NULL;
    if (feed && kernel_waits_follow_renewal(&feed->waits, feed->sampling->profile))
        loaded_bpf_forget_waits(timer->bpf);
}

static void review_switches(struct wait_timer *timer, uint64_t time)
{
    uint64_t switches = loaded_bpf_switches(timer->bpf);
    uint64_t rate = (switches - timer->switches) * SECOND / (time - timer->counted_at);
    timer->switches = switches;
    timer->counted_at = time;
    if (rate < SWITCHES_A_SECOND_TO_MOVE)
        return;
    counters_move_to_cpus(TAKE(timer->counters));
    resolver_distrust_tasks(timer->queues->bpf.feed->resolver);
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

void wait_timer_stop(struct wait_timer *timer)
{
    wait_timer_follow_renewal(timer);
    if (timer->bpf)
        sweep(timer);
    *timer = (struct wait_timer){0};
}
