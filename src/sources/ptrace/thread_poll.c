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
    /* A thread is busy if it has run for this part of the time of late. */
    BUSY_PART = 16,
};

bool poll_state(struct tracked_thread *thread)
{
    const struct tracker *tracker = thread->tracker;
    struct tracked_process *process = thread->process;
    struct thread_stat *stat = &thread->stat;
    if (!thread_read_stat(thread->subject.id, stat) || thread_has_ended(stat))
        return false;
    struct moment moment = tracker_moment(thread);
    if (stat->program && process->program && stat->program != process->program) {
        thread_account_close(thread);
        thread->subject = (struct subject){.id = thread->subject.id};
        new_mappings_free(&process->mappings);
        process->mappings_read_at = 0;
        if (tracker->is_alone)
            resolver_rename(tracker->resolver, &moment, stat->name, true);
    }
    process->program = stat->program ? stat->program : process->program;
    if (strcmp(stat->name, resolver_thread_name(tracker->resolver, &moment)) != 0)
        resolver_rename(tracker->resolver, &moment, stat->name, false);
    return true;
}

static void see_blocked(struct tracked_thread *thread, uint64_t elapsed, bool was_running)
{
    struct tracker *tracker = thread->tracker;
    struct blocked_thread blocked = {.wait = WAIT_OTHER};
    if (!tracker_read_blocked(thread, &blocked)) {
        if (thread->account.blocked < UNPLACED_PERIODS_MAX * (int64_t)tracker->period)
            return;
        blocked.stack = resolver_gap(tracker->resolver, GAP_NO_USER_STACK);
        blocked.stayed = false;
    }
    /* It has waited for a CPU where it was preempted, or else where it was woken. */
    stack_id delayed = was_running ? tracker_running_stack(thread) : thread->account.blocked_stack;
    thread_account_runnable(thread, delayed ? delayed : blocked.stack);
    thread_account_blocked(thread, elapsed, blocked.stack, blocked.wait);
    thread->is_settled = blocked.stayed;
}

static void stop_unless_risky(struct tracked_thread *thread)
{
    struct tracker *tracker = thread->tracker;
    struct stop_backoff *backoff = &thread->backoff;
    uint64_t in_kernel = stop_backoff_observe(backoff, thread->stat.system_time, tracker->now);
    if (!stop_backoff_allows_stop(backoff, tracker->now)) {
        thread_account_charge(thread, in_kernel,
                              resolver_in_kernel(tracker->resolver, backoff->call_stack));
        return;
    }
    if (thread->is_stopping || (thread_is_foreign(&thread->stat) && !tracker->may_cut_calls))
        return;
    struct sighting sighting = {.cpu = thread->stat.cpu};
    if (thread->is_busy)
        sighting.delay =
            SIGHTING_DELAY_MIN + hash_mix(tracker->now, (uint32_t)thread->subject.id.tid) %
                                     min_u64(tracker->period / 4, SIGHTING_DELAY_MIN * 4);
    else
        sighting =
            on_cpu_judge(thread->subject.id, &thread->stat, thread->times, &tracker->preemption);
    bool only_if_running = !tracker->counts_waiting;
    if (only_if_running && !sighting.delay && sighting.verdict == SEEN_NOT_RUNNING)
        return;
    struct stop_request request = {*tracker_subject(thread), sighting, tracker->weight,
                                   only_if_running};
    thread->is_stopping = stopper_request(tracker->stopper, &request);
}

/* After an exec by another thread, the main thread's number bears that one's smaller counts. */
static struct thread_times times_gained(struct thread_times now, struct thread_times before)
{
    return (struct thread_times){now.running - min_u64(now.running, before.running),
                                 now.runnable - min_u64(now.runnable, before.runnable),
                                 now.runs - before.runs, now.runs_are_known};
}

static bool follow_thread(struct tracked_thread *thread)
{
    struct tracker *tracker = thread->tracker;
    struct thread_times times;
    thread->has_ended = !thread_read_times(thread->subject.id, thread->schedstat, &times);
    if (thread->has_ended)
        return false;
    struct thread_times gained = times_gained(times, thread->times);
    bool has_run = gained.runs || gained.running;
    if (thread->is_settled && !has_run) {
        thread_account_stay(thread, tracker->now);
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
    thread_account_advance(thread, elapsed, &gained);
    thread->account.queued = was_running && !has_run ? thread->account.queued + elapsed : 0;

    struct thread_stat before = thread->stat;
    thread->has_ended = !poll_state(thread);
    if (thread->has_ended)
        return has_run;
    if (before.state)
        thread_account_note_system_time(thread, &before);
    /* A stop of our own is no wait of the thread's. */
    if (thread->stat.state == 't' && thread->is_stopping)
        thread->stat.state = 'R';
    if (thread->stat.state == 'R') {
        thread_account_flush(thread);
        if (!tracker->stopper)
            thread_account_runnable(thread, tracker_running_stack(thread));
    } else if (tracker->counts_waiting) {
        see_blocked(thread, elapsed, was_running);
    } else {
        thread->is_settled = true;
    }
    return has_run;
}

/*
 * A busy thread is sighted a moment later, whatever it does now. That choice rests on its past
 * alone, so either way each moment on a CPU has the same chance.
 */
bool poll_thread(struct tracked_thread *thread)
{
    uint64_t elapsed = min_u64(thread->tracker->now - thread->polled_at, BUSY_MEMORY);
    uint64_t ran_before = thread->times.running;
    bool has_run = follow_thread(thread);
    if (!thread->tracker->stopper || thread->has_ended)
        return has_run;
    if (thread->is_busy || thread->stat.state == 'R')
        stop_unless_risky(thread);
    thread->recent_time -= thread->recent_time * elapsed / BUSY_MEMORY;
    thread->recent_time += min_u64(thread->times.running - ran_before, elapsed);
    thread->is_busy = thread->recent_time > BUSY_MEMORY / BUSY_PART;
    return has_run;
}

static void take_stop(struct tracked_thread *thread, const struct stop *stop)
{
    struct tracker *tracker = thread->tracker;
    thread->subject = stop->request.subject;
    /* A stop that had to wait for a page fault is at the instruction that caused it. */
    snapshot_mark_as_interrupted(stop->snapshot,
                                 stop->state.call.number < 0 && !thread->account.has_faulted);
    stack_id stack = tracker_resolve(thread, stop->snapshot);
    thread_account_runnable(thread, stack);
    /* During a pause, the kernel's part has been charged and the rest is not this call's. */
    bool was_charged = thread->backoff.pause && stop->cut;
    struct stop_place place = {stop->state.call.number >= 0,
                               stop->request.sighting.verdict == SEEN_ON_OTHER_CPU};
    if (!was_charged && stop->was_running)
        thread_account_running(thread, stop->request.weight, stack, place);
    if (stop->was_running && stop->request.sighting.delay) {
        tracker->busy_stops++;
        tracker->distant_stops += place.is_distant;
    }
    stop_backoff_learn(&thread->backoff, stop->cut, stack, tracker->now);
}

void poll_collect_stops(struct tracker *tracker)
{
    for (const struct stop *stop; tracker->stopper && (stop = stopper_collect(tracker->stopper));) {
        struct task_id id = stop->request.subject.id;
        const struct tracked_process *process = map_pointer(&tracker->processes, (uint32_t)id.pid);
        struct tracked_thread *thread =
            process ? map_pointer(&process->threads, (uint32_t)id.tid) : NULL;
        tracker->cut_calls += stop->cut;
        if (!thread)
            continue;
        thread->is_stopping = false;
        /* After an exec the stack is not of the program whose mappings are known. */
        if (!stop->error && stop->program == process->program)
            take_stop(thread, stop);
        else if (stop->error == EPERM && thread->stat.state == 'R' && procfs_live_thread(id.tid))
            profile_add_note(tracker->profile,
                             "At times %s could not be stopped, as when a debugger is attached to "
                             "it. Its time on a CPU is then unsampled.",
                             thread->stat.name);
    }
}
