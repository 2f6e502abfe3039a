#include "sources/ptrace/thread_poll.h"

#include "base/hash.h"
#include "base/system.h"
#include "sources/ptrace/stack_reader.h"

#include <errno.h>

/* What "of late" means for a busy thread. */
#define BUSY_MEMORY (200 * MILLISECOND)
/* A tracer that has just had a CPU may not preempt another thread at once. */
#define SIGHTING_DELAY_MIN (MILLISECOND / 4)

enum {
    /* Waiting that no look could place is told without a stack once it is this many periods. */
    UNPLACED_PERIODS_MAX = 20,
    /* A look that comes late stands for at most this many. */
    ROUND_PERIODS_MAX = 4,
    /* A thread is busy if it has run for this part of the time of late. */
    BUSY_PART = 16,
};

void look_begin_round(struct looking *looking, uint64_t since_previous)
{
    if (looking->stopper)
        looking->preemption = own_scheduling_preemption(looking->own_delay);
    looking->weight = min_u64(since_previous, ROUND_PERIODS_MAX * looking->terms.period);
}

void look_end_round(struct looking *looking)
{
    if (looking->stopper)
        looking->own_delay = own_scheduling_delay();
}

void look_assume_settled(struct watched_thread *thread, uint64_t until)
{
    if (!thread->is_settled || until <= thread->looked_at)
        return;
    thread_account_stay(&thread->ledger, until - thread->looked_at);
    thread->looked_at = until;
}

static stack_id running_stack(const struct looking *looking, const struct watched_thread *thread)
{
    return resolver_running_stack(looking->watch.resolver, thread->subject.id.pid,
                                  thread->subject.id.tid);
}

static void see_blocked(struct looking *looking, struct watched_thread *thread, uint64_t elapsed,
                        bool was_running)
{
    struct watch *watch = &looking->watch;
    struct ledger *ledger = &thread->ledger;
    struct moment moment = watch_moment(watch, thread);
    struct blocked_thread blocked = {.wait = WAIT_OTHER};
    if (!watch_read_blocked(watch, thread, &blocked)) {
        if (ledger->blocked < UNPLACED_PERIODS_MAX * (int64_t)looking->terms.period)
            return;
        blocked.stack = resolver_gap(watch->resolver, GAP_NO_USER_STACK);
        blocked.stayed = false;
    }
    /* It has waited for a CPU where it was preempted, or else where it was woken. */
    stack_id delayed = was_running ? running_stack(looking, thread) : ledger->blocked_stack;
    thread_account_runnable(ledger, watch->resolver, moment, delayed ? delayed : blocked.stack);
    thread_account_blocked(ledger, watch->resolver, moment, elapsed, blocked.stack, blocked.wait);
    thread->is_settled = blocked.stayed;
}

static void stop_unless_risky(struct looking *looking, struct watched_thread *thread)
{
    struct watch *watch = &looking->watch;
    struct ledger *ledger = &thread->ledger;
    struct caution *caution = &thread->caution;
    uint64_t in_kernel = stop_backoff_observe(caution, thread->stat.system_time, watch->now);
    if (!stop_backoff_allows_stop(caution, watch->now)) {
        thread_account_charge(ledger, watch->resolver, watch_moment(watch, thread), in_kernel,
                              resolver_in_kernel(watch->resolver, caution->call_stack));
        return;
    }
    if (thread->is_stopping || (thread_is_foreign(&thread->stat) && !looking->may_cut_calls))
        return;
    struct sighting sighting = {.cpu = thread->stat.cpu};
    if (thread->is_busy)
        sighting.delay =
            SIGHTING_DELAY_MIN + hash_mix(watch->now, (uint32_t)thread->subject.id.tid) %
                                     min_u64(looking->terms.period / 4, SIGHTING_DELAY_MIN * 4);
    else
        sighting =
            on_cpu_judge(thread->subject.id, &thread->stat, thread->times, &looking->preemption);
    bool only_if_running = !looking->terms.counts_waiting;
    if (only_if_running && !sighting.delay && sighting.verdict == SEEN_NOT_RUNNING)
        return;
    struct stop_request request = {*watch_subject(watch, thread), sighting, looking->weight,
                                   only_if_running};
    thread->is_stopping = stopper_request(looking->stopper, &request);
}

static void see_running(struct looking *looking, struct watched_thread *thread)
{
    struct moment moment = watch_moment(&looking->watch, thread);
    thread_account_flush(&thread->ledger, looking->watch.resolver, moment);
    if (!looking->stopper)
        thread_account_runnable(&thread->ledger, looking->watch.resolver, moment,
                                running_stack(looking, thread));
}

/* After an exec by another thread, the main thread's number bears that one's smaller counts. */
static struct thread_times times_gained(struct thread_times now, struct thread_times before)
{
    return (struct thread_times){now.running - min_u64(now.running, before.running),
                                 now.runnable - min_u64(now.runnable, before.runnable),
                                 now.runs - before.runs, now.runs_are_known};
}

static bool follow_thread(struct looking *looking, struct watched_thread *thread)
{
    struct watch *watch = &looking->watch;
    thread->ledger.terms = &looking->terms;
    struct thread_times times;
    thread->has_ended = !thread_read_times(thread->subject.id, thread->schedstat, &times);
    if (thread->has_ended)
        return false;
    struct thread_times gained = times_gained(times, thread->times);
    bool has_run = gained.runs || gained.running;
    if (thread->is_settled && !has_run) {
        look_assume_settled(thread, watch->now);
        return false;
    }
    uint64_t elapsed = watch->now - thread->looked_at;
    bool was_running = thread->stat.state == 'R';
    thread->process->explained_time += gained.running;
    /* A new thread may be older than the look before, if its process was found late. */
    if (!thread->times.runs)
        elapsed = max_u64(elapsed, gained.running + gained.runnable);
    thread->times = times;
    thread->looked_at = watch->now;
    thread->is_settled = false;
    thread_account_advance(&thread->ledger, elapsed, &gained);

    struct thread_stat before = thread->stat;
    thread->has_ended = !watch_update_thread(watch, thread);
    if (thread->has_ended)
        return has_run;
    if (before.state)
        thread_account_note_system_time(&thread->ledger, &before, &thread->stat);
    /* A stop of our own is no wait of the thread's. */
    if (thread->stat.state == 't' && thread->is_stopping)
        thread->stat.state = 'R';
    if (thread->stat.state == 'R')
        see_running(looking, thread);
    else if (looking->terms.counts_waiting)
        see_blocked(looking, thread, elapsed, was_running);
    else
        thread->is_settled = true;
    return has_run;
}

/*
 * A busy thread is sighted a moment later, whatever it does now. That choice rests on its past
 * alone, so either way each moment on a CPU has the same chance.
 */
bool look_at_thread(struct looking *looking, struct watched_thread *thread)
{
    uint64_t elapsed = min_u64(looking->watch.now - thread->looked_at, BUSY_MEMORY);
    uint64_t ran_before = thread->times.running;
    bool has_run = follow_thread(looking, thread);
    if (!looking->stopper || thread->has_ended)
        return has_run;
    if (thread->is_busy || thread->stat.state == 'R')
        stop_unless_risky(looking, thread);
    thread->recent_time -= thread->recent_time * elapsed / BUSY_MEMORY;
    thread->recent_time += min_u64(thread->times.running - ran_before, elapsed);
    thread->is_busy = thread->recent_time > BUSY_MEMORY / BUSY_PART;
    return has_run;
}

static void take_stop(struct looking *looking, struct watched_thread *thread,
                      const struct stop *stop)
{
    struct watch *watch = &looking->watch;
    struct ledger *ledger = &thread->ledger;
    thread->subject = stop->request.subject;
    stack_id stack = watch_resolve(watch, thread, stop->snapshot);
    struct moment moment = watch_moment(watch, thread);
    thread_account_runnable(ledger, watch->resolver, moment, stack);
    /* During a pause, the kernel's part has been charged and the rest is not this call's. */
    bool was_charged = thread->caution.pause && stop->cut;
    moment.cpu = thread->stat.cpu;
    if (!was_charged && stop->was_running)
        thread_account_running(ledger, watch->resolver, moment, stop->request.weight, stack,
                               stop->state.call.number >= 0);
    if (stop->was_running && stop->request.sighting.delay) {
        looking->busy_stops++;
        looking->distant_stops += stop->request.sighting.verdict == SEEN_ON_OTHER_CPU;
    }
    stop_backoff_learn(&thread->caution, stop->cut, stack, watch->now);
}

static void note_refusal(const struct looking *looking, const struct watched_thread *thread)
{
    AUTO_FREE char *note = format_string(
        "At times %s could not be stopped, as when a debugger is attached to it. Its time on a CPU "
        "is then unsampled.",
        thread->stat.name);
    profile_add_property(looking->watch.profile, PROPERTY_NOTE, note);
}

void look_collect_stops(struct looking *looking)
{
    struct watch *watch = &looking->watch;
    for (const struct stop *stop; looking->stopper && (stop = stopper_collect(looking->stopper));) {
        struct task_id id = stop->request.subject.id;
        const struct watched_process *process = map_pointer(&watch->processes, (uint32_t)id.pid);
        struct watched_thread *thread =
            process ? map_pointer(&process->threads, (uint32_t)id.tid) : NULL;
        looking->cut_calls += stop->cut;
        if (!thread)
            continue;
        thread->is_stopping = false;
        /* After an exec the stack is not of the program whose mappings are known. */
        if (!stop->error && stop->program == process->program)
            take_stop(looking, thread, stop);
        else if (stop->error == EPERM && thread->stat.state == 'R' && procfs_live_thread(id.tid))
            note_refusal(looking, thread);
    }
}
