#include "sources/ptrace/thread_poll.h"

#include "base/hash.h"
#include "base/system.h"
#include "sources/ptrace/stack/stack_reader.h"

#include <errno.h>

/* What "of late" means for a busy thread. */
#define BUSY_MEMORY (200 * MILLISECOND)
/* A tracer that has just had a CPU may not preempt another thread at once. */
#define SIGHTING_DELAY_MIN (MILLISECOND / 4)

enum {
    /* Waiting that no poll could place is emitted without a stack once it is this many periods. */
    UNPLACED_PERIODS_MAX = 20,
    /* A poll that comes late stands for at most this many. */
    ROUND_PERIODS_MAX = 4,
    /* A thread is busy if it has run for this part of the time of late. */
    BUSY_PART = 16,
};

void poll_begin_round(struct polling *polling, uint64_t since_previous)
{
    if (polling->stopper)
        polling->preemption = own_scheduling_preemption(polling->own_delay);
    polling->weight = min_u64(since_previous, ROUND_PERIODS_MAX * polling->terms.period);
}

void poll_end_round(struct polling *polling)
{
    if (polling->stopper)
        polling->own_delay = own_scheduling_delay();
}

void poll_assume_settled(struct tracked_thread *thread, uint64_t until)
{
    if (!thread->is_settled || until <= thread->polled_at)
        return;
    thread_account_stay(&thread->account, until - thread->polled_at);
    thread->polled_at = until;
}

static stack_id running_stack(const struct polling *polling, const struct tracked_thread *thread)
{
    return resolver_running_stack(polling->tracker.resolver, thread->subject.id.pid,
                                  thread->subject.id.tid);
}

static void see_blocked(struct polling *polling, struct tracked_thread *thread, uint64_t elapsed,
                        bool was_running)
{
    struct tracker *tracker = &polling->tracker;
    struct thread_account *account = &thread->account;
    struct moment moment = tracker_moment(tracker, thread);
    struct blocked_thread blocked = {.wait = WAIT_OTHER};
    if (!tracker_read_blocked(tracker, thread, &blocked)) {
        if (account->blocked < UNPLACED_PERIODS_MAX * (int64_t)polling->terms.period)
            return;
        blocked.stack = resolver_gap(tracker->resolver, GAP_NO_USER_STACK);
        blocked.stayed = false;
    }
    /* It has waited for a CPU where it was preempted, or else where it was woken. */
    stack_id delayed = was_running ? running_stack(polling, thread) : account->blocked_stack;
    thread_account_runnable(account, tracker->resolver, moment, delayed ? delayed : blocked.stack);
    thread_account_blocked(account, tracker->resolver, moment, elapsed, blocked.stack,
                           blocked.wait);
    thread->is_settled = blocked.stayed;
}

static void stop_unless_risky(struct polling *polling, struct tracked_thread *thread)
{
    struct tracker *tracker = &polling->tracker;
    struct thread_account *account = &thread->account;
    struct stop_backoff *backoff = &thread->backoff;
    uint64_t in_kernel = stop_backoff_observe(backoff, thread->stat.system_time, tracker->now);
    if (!stop_backoff_allows_stop(backoff, tracker->now)) {
        thread_account_charge(account, tracker->resolver, tracker_moment(tracker, thread),
                              in_kernel,
                              resolver_in_kernel(tracker->resolver, backoff->call_stack));
        return;
    }
    if (thread->is_stopping || (thread_is_foreign(&thread->stat) && !polling->may_cut_calls))
        return;
    struct sighting sighting = {.cpu = thread->stat.cpu};
    if (thread->is_busy)
        sighting.delay =
            SIGHTING_DELAY_MIN + hash_mix(tracker->now, (uint32_t)thread->subject.id.tid) %
                                     min_u64(polling->terms.period / 4, SIGHTING_DELAY_MIN * 4);
    else
        sighting =
            on_cpu_judge(thread->subject.id, &thread->stat, thread->times, &polling->preemption);
    bool only_if_running = !polling->terms.counts_waiting;
    if (only_if_running && !sighting.delay && sighting.verdict == SEEN_NOT_RUNNING)
        return;
    struct stop_request request = {*tracker_subject(tracker, thread), sighting, polling->weight,
                                   only_if_running};
    thread->is_stopping = stopper_request(polling->stopper, &request);
}

static void see_running(struct polling *polling, struct tracked_thread *thread)
{
    struct moment moment = tracker_moment(&polling->tracker, thread);
    thread_account_flush(&thread->account, polling->tracker.resolver, moment);
    if (!polling->stopper)
        thread_account_runnable(&thread->account, polling->tracker.resolver, moment,
                                running_stack(polling, thread));
}

/* After an exec by another thread, the main thread's number bears that one's smaller counts. */
static struct thread_times times_gained(struct thread_times now, struct thread_times before)
{
    return (struct thread_times){now.running - min_u64(now.running, before.running),
                                 now.runnable - min_u64(now.runnable, before.runnable),
                                 now.runs - before.runs, now.runs_are_known};
}

static bool follow_thread(struct polling *polling, struct tracked_thread *thread)
{
    struct tracker *tracker = &polling->tracker;
    thread->account.terms = &polling->terms;
    struct thread_times times;
    thread->has_ended = !thread_read_times(thread->subject.id, thread->schedstat, &times);
    if (thread->has_ended)
        return false;
    struct thread_times gained = times_gained(times, thread->times);
    bool has_run = gained.runs || gained.running;
    if (thread->is_settled && !has_run) {
        poll_assume_settled(thread, tracker->now);
        return false;
    }
    uint64_t elapsed = tracker->now - thread->polled_at;
    bool was_running = thread->stat.state == 'R';
    thread->process->explained_time += gained.running;
    /* A new thread may be older than the poll before, if its process was found late. */
    if (!thread->times.runs)
        elapsed = max_u64(elapsed, gained.running + gained.runnable);
    thread->times = times;
    thread->polled_at = tracker->now;
    thread->is_settled = false;
    thread_account_advance(&thread->account, elapsed, &gained);

    struct thread_stat before = thread->stat;
    thread->has_ended = !tracker_update_thread(tracker, thread);
    if (thread->has_ended)
        return has_run;
    if (before.state)
        thread_account_note_system_time(&thread->account, &before, &thread->stat);
    /* A stop of our own is no wait of the thread's. */
    if (thread->stat.state == 't' && thread->is_stopping)
        thread->stat.state = 'R';
    if (thread->stat.state == 'R')
        see_running(polling, thread);
    else if (polling->terms.counts_waiting)
        see_blocked(polling, thread, elapsed, was_running);
    else
        thread->is_settled = true;
    return has_run;
}

/*
 * A busy thread is sighted a moment later, whatever it does now. That choice rests on its past
 * alone, so either way each moment on a CPU has the same chance.
 */
bool poll_thread(struct polling *polling, struct tracked_thread *thread)
{
    uint64_t elapsed = min_u64(polling->tracker.now - thread->polled_at, BUSY_MEMORY);
    uint64_t ran_before = thread->times.running;
    bool has_run = follow_thread(polling, thread);
    if (!polling->stopper || thread->has_ended)
        return has_run;
    if (thread->is_busy || thread->stat.state == 'R')
        stop_unless_risky(polling, thread);
    thread->recent_time -= thread->recent_time * elapsed / BUSY_MEMORY;
    thread->recent_time += min_u64(thread->times.running - ran_before, elapsed);
    thread->is_busy = thread->recent_time > BUSY_MEMORY / BUSY_PART;
    return has_run;
}

static void take_stop(struct polling *polling, struct tracked_thread *thread,
                      const struct stop *stop)
{
    struct tracker *tracker = &polling->tracker;
    struct thread_account *account = &thread->account;
    thread->subject = stop->request.subject;
    stack_id stack = tracker_resolve(tracker, thread, stop->snapshot);
    struct moment moment = tracker_moment(tracker, thread);
    thread_account_runnable(account, tracker->resolver, moment, stack);
    /* During a pause, the kernel's part has been charged and the rest is not this call's. */
    bool was_charged = thread->backoff.pause && stop->cut;
    moment.cpu = thread->stat.cpu;
    if (!was_charged && stop->was_running)
        thread_account_running(account, tracker->resolver, moment, stop->request.weight, stack,
                               stop->state.call.number >= 0);
    if (stop->was_running && stop->request.sighting.delay) {
        polling->busy_stops++;
        polling->distant_stops += stop->request.sighting.verdict == SEEN_ON_OTHER_CPU;
    }
    stop_backoff_learn(&thread->backoff, stop->cut, stack, tracker->now);
}

static void note_refusal(const struct polling *polling, const struct tracked_thread *thread)
{
    AUTO_FREE char *note = format_string(
        "At times %s could not be stopped, as when a debugger is attached to it. Its time on a CPU "
        "is then unsampled.",
        thread->stat.name);
    profile_add_property(polling->tracker.profile, PROPERTY_NOTE, note);
}

void poll_collect_stops(struct polling *polling)
{
    struct tracker *tracker = &polling->tracker;
    for (const struct stop *stop; polling->stopper && (stop = stopper_collect(polling->stopper));) {
        struct task_id id = stop->request.subject.id;
        const struct tracked_process *process = map_pointer(&tracker->processes, (uint32_t)id.pid);
        struct tracked_thread *thread =
            process ? map_pointer(&process->threads, (uint32_t)id.tid) : NULL;
        polling->cut_calls += stop->cut;
        if (!thread)
            continue;
        thread->is_stopping = false;
        /* After an exec the stack is not of the program whose mappings are known. */
        if (!stop->error && stop->program == process->program)
            take_stop(polling, thread, stop);
        else if (stop->error == EPERM && thread->stat.state == 'R' && procfs_live_thread(id.tid))
            note_refusal(polling, thread);
    }
}
