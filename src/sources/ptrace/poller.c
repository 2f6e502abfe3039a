/*
 * The two sources that sample threads from outside, in rounds, without the kernel's samplers.
 *
 * A blocked thread is read where it lies, once, and costs almost nothing until it runs again. The
 * ptrace sampler stops a running one. The wait poller leaves that to another sampler.
 */
#include "base/hash.h"
#include "base/system.h"
#include "sources/ptrace/access.h"
#include "sources/ptrace/thread_poll.h"
#include "sources/sampler.h"

#include <inttypes.h>

#define DEFAULT_PERIOD (SECOND / 99)
#define SHORTEST_PERIOD MILLISECOND
/* A thread that has run is polled in every round for this long. */
#define ACTIVE_TIME SECOND
/* The kernel goes through all threads to add up the CPU time of a process. */
#define CHECK_INTERVAL_PER_THREAD (MILLISECOND / 8)
#define FLUSH_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL_PER_THREAD MILLISECOND
/* A process that could not be added is not tried again for this long. */
#define REFUSAL_TIME (2 * SECOND)
#define REST_MAX (250 * MILLISECOND)
#define LAST_STOPS_PATIENCE (50 * MILLISECOND)

enum {
    DISTANT_STOPS_UNNOTED = 20,
    /* A poll that comes late stands for at most this many periods. */
    ROUND_PERIODS_MAX = 4,
    /* Rounds and scans for threads are at least this many times as far apart as they take. */
    ROUND_PACE = 4,
    SCAN_PACE = 40,
};

struct poller {
    struct source source;
    const struct source_request *request;
    struct tracker tracker;
    struct map refused;   /* the pids of processes that have ended or are not ours to look into */
    struct id_list found; /* processes to add after this round */
    uint64_t previous_round, previous_cost, next_round, next_flush, refusals_end;
    uint64_t next_need; /* before this no process needs a round */
    uint64_t own_delay; /* own_scheduling_delay() as the round before ended */
    bool is_ending;
};

static struct poller *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct poller, source);
}

static uint64_t own_cpu_time(void)
{
    return clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static void poll_and_activate(struct poller *poller, struct tracked_thread *thread)
{
    if (poll_thread(thread)) {
        thread->ran_at = poller->tracker.now;
        if (poller->tracker.is_alone)
            procfs_list_children(thread->subject.id.pid, thread->subject.id.tid, &poller->found);
    }
    if (!thread->is_active)
        vector_push(&thread->process->active, thread);
    thread->is_active = true;
}

static void prune_active(struct tracker *tracker, struct tracked_process *process)
{
    size_t kept = 0;
    vector_for_each (item, &process->active) {
        struct tracked_thread *thread = *item;
        thread->is_active = !thread->is_settled || tracker->now < thread->ran_at + ACTIVE_TIME;
        if (thread->has_ended) {
            thread_account_stay(thread, process->quiet_until);
            thread_account_close(thread);
            tracker_remove_thread(thread);
        } else if (thread->is_active) {
            process->active.items[kept++] = thread;
        }
    }
    process->active.count = kept;
}

/* Polls every thread that the round has not. Gives the CPU time that finding them took. */
static uint64_t scan_threads(struct poller *poller, struct tracked_process *process)
{
    uint64_t start = own_cpu_time();
    tracker_find_threads(&poller->tracker, process);
    uint64_t cost = own_cpu_time() - start;
    process->was_scanned = true;
    map_for_each (entry, &process->threads) {
        struct tracked_thread *thread = entry->value.pointer;
        if (thread->is_active)
            continue;
        thread_account_stay(thread, process->quiet_until);
        poll_and_activate(poller, thread);
    }
    return cost;
}

/*
 * The process's CPU time is read before that of its threads, so it can exceed theirs only by what
 * the others have used: those that were quiet, are new, or have ended.
 */
static void visit(struct poller *poller, struct tracked_process *process)
{
    struct tracker *tracker = &poller->tracker;
    bool checks = tracker->now >= process->next_check || poller->is_ending;
    uint64_t total = 0;
    bool exists = !checks || cpu_time_of_process(process->pid, &total);
    vector_for_each (thread, &process->active)
        poll_and_activate(poller, *thread);
    if (checks) {
        uint64_t pause = process->threads.count * CHECK_INTERVAL_PER_THREAD;
        if (!exists || !process->was_scanned ||
            total > process->explained_time + process->unexplained_time)
            pause = max_u64(pause, min_u64(SCAN_PACE * scan_threads(poller, process), REST_MAX));
        process->unexplained_time =
            max_u64(process->unexplained_time, total - min_u64(total, process->explained_time));
        process->quiet_until = tracker->now;
        process->next_check = tracker->now + pause;
    }
    prune_active(tracker, process);
    process->has_ended = !process->threads.count && !procfs_live_thread(process->pid);
    poller->next_need = min_u64(poller->next_need, process->active.count ? 0 : process->next_check);
}

static void add_found_processes(struct poller *poller)
{
    struct tracker *tracker = &poller->tracker;
    const struct target *target = poller->request->target;
    if (tracker->now > poller->refusals_end) {
        map_free(&poller->refused);
        poller->refusals_end = tracker->now + REFUSAL_TIME;
    }
    /* A visit may add to the list. */
    for (size_t i = 0; i < poller->found.ids.count; i++) {
        uint32_t pid = (uint32_t)poller->found.ids.items[i];
        if (map_find(&tracker->processes, pid) || map_find(&poller->refused, pid))
            continue;
        bool is_new = target->kind == TARGET_COMMAND ||
                      (poller->previous_round && !id_list_contains(&target->pids, (int32_t)pid));
        struct tracked_process *process = tracker_add_process(tracker, (int32_t)pid, is_new);
        if (!process) {
            map_insert(&poller->refused, pid);
            if (tracker->is_alone && procfs_live_thread((int32_t)pid))
                accounting_explain(poller->request->accounting, (int32_t)pid,
                                   GAP_UNSAMPLED_UNREACHED);
            continue;
        }
        process->quiet_until = poller->previous_round ? poller->previous_round : tracker->now;
        visit(poller, process);
    }
    poller->found.ids.count = 0;
}

static void remove_ended_processes(struct tracker *tracker)
{
    AUTO_FREE VECTOR(struct tracked_process *) ended = {0};
    map_for_each (entry, &tracker->processes)
        if (((struct tracked_process *)entry->value.pointer)->has_ended)
            vector_push(&ended, entry->value.pointer);
    vector_for_each (process, &ended)
        tracker_remove_process(tracker, *process);
}

/* Gives the number of threads. */
static size_t flush_accounts(struct tracker *tracker, bool is_last)
{
    size_t count = 0;
    map_for_each (entry, &tracker->processes) {
        const struct tracked_process *process = entry->value.pointer;
        count += process->threads.count;
        map_for_each (member, &process->threads) {
            thread_account_stay(member->value.pointer, process->quiet_until);
            (is_last ? thread_account_close : thread_account_flush)(member->value.pointer);
        }
    }
    return count;
}

static void poller_keep_stacks(struct source *source, struct renewal *renewal)
{
    map_for_each (entry, &from_source(source)->tracker.processes) {
        const struct tracked_process *process = entry->value.pointer;
        map_for_each (member, &process->threads) {
            struct tracked_thread *thread = member->value.pointer;
            renewal_keep_stack(renewal, &thread->account.blocked_stack);
            renewal_keep_stack(renewal, &thread->backoff.call_stack);
        }
    }
}

static void make_round(struct poller *poller, uint64_t time)
{
    struct tracker *tracker = &poller->tracker;
    tracker->now = time;
    poller->next_need = tracker->processes.count ? time + FLUSH_INTERVAL : 0;
    poll_collect_stops(tracker);
    map_for_each (entry, &tracker->processes)
        visit(poller, entry->value.pointer);
    if (!tracker->stopper)
        resolver_list_processes(tracker->resolver, &poller->found);
    else if (tracker->is_alone && !poller->previous_round)
        target_list_processes(poller->request->target, &poller->found);
    add_found_processes(poller);
    remove_ended_processes(tracker);
    if (time >= poller->next_flush)
        poller->next_flush =
            time + FLUSH_INTERVAL + flush_accounts(tracker, false) * FLUSH_INTERVAL_PER_THREAD;
    poller->previous_round = time;
}

static bool poller_add_task(struct source *source, struct task_id task, struct error *error)
{
    if (!process_check_stopping(task.pid, error))
        return false;
    struct poller *poller = from_source(source);
    struct tracker *tracker = &poller->tracker;
    tracker->now = kernel_clock();
    if (!task.tid)
        resolver_adopt_anew(tracker->resolver, task.pid, tracker->now);
    struct tracked_process *process = map_pointer(&tracker->processes, (uint32_t)task.pid)
                                          ?: tracker_add_process(tracker, task.pid, false);
    if (process && task.tid)
        vector_push(&process->only_threads.ids, task.tid);
    if (process)
        process->was_scanned = false;
    poller->next_need = poller->next_round = source->drain_interval = 0;
    return true;
}

static void poller_remove_process(struct source *source, int32_t pid)
{
    struct tracker *tracker = &from_source(source)->tracker;
    struct tracked_process *process = map_pointer(&tracker->processes, (uint32_t)pid);
    if (process)
        tracker_remove_process(tracker, process);
}

static void poller_close(struct source *source)
{
    struct poller *poller = from_source(source);
    tracker_free(&poller->tracker);
    map_free(&poller->refused);
    id_list_free(&poller->found);
    free(poller);
}

/* Call it as soon as possible after waking. `since_previous` is the time since the round before. */
static void begin_round(struct poller *poller, uint64_t since_previous)
{
    struct tracker *tracker = &poller->tracker;
    if (tracker->stopper)
        tracker->preemption = own_scheduling_preemption(poller->own_delay);
    tracker->weight = min_u64(since_previous, ROUND_PERIODS_MAX * tracker->period);
}

/* Makes a round if one is due. */
static void poller_update(struct source *source, uint64_t time)
{
    struct poller *poller = from_source(source);
    uint64_t period = poller->tracker.period;
    if (time >= poller->next_round) {
        begin_round(poller, poller->previous_round ? time - poller->previous_round : 0);
        uint64_t start = own_cpu_time();
        make_round(poller, time);
        /* A single long round, as when files are opened, is forgiven. */
        uint64_t cost = own_cpu_time() - start;
        uint64_t rest = min_u64(ROUND_PACE * min_u64(cost, poller->previous_cost), REST_MAX);
        poller->previous_cost = cost;
        /* Unevenly, so as not to fall into step with the target. */
        uint64_t interval = period * 3 / 4 + hash_mix(time, period) % (period / 2);
        uint64_t due = max_u64(poller->next_round, time - period / 2) + interval;
        poller->next_round = max_u64(max_u64(due, time + rest), poller->next_need);
    }
    if (poller->tracker.stopper)
        poller->own_delay = own_scheduling_delay();
    source->drain_interval = poller->next_round - min_u64(poller->next_round, kernel_clock());
}

static bool poller_start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct poller *poller = from_source(source);
    const struct source_request *request = poller->request;
    bool stops_threads = source->kind == &ptrace_sampler;
    const struct chosen_event *event =
        stops_threads ? request->events->items : events_wall(request->events);
    poller->tracker = (struct tracker){
        .resolver = resolver,
        .profile = request->profile,
        .is_alone = stops_threads && !request->is_stand_in,
        .type = event->type,
        .period =
            request->frequency_given ? max_u64(event->period, SHORTEST_PERIOD) : DEFAULT_PERIOD,
        .counts_waiting = event->counts_waiting,
        .may_cut_calls = request->sampler && strcmp(request->sampler, source->kind->name) == 0};
    tracker_init(&poller->tracker, stops_threads);
    if (stops_threads)
        own_scheduling_hurry();
    if (!poller->tracker.is_alone)
        return true;
    request->profile->types.items[event->type].period = poller->tracker.period;
    accounting_explain_all(request->accounting, GAP_UNSAMPLED_NOT_CAUGHT);
    if (source->kind->harm)
        profile_add_note(request->profile, "Beware that %s.", source->kind->harm);
    if (request->target->kind != TARGET_COMMAND) {
        poller_update(source, kernel_clock());
        accounting_restart(request->accounting);
    }
    return true;
}

static void poller_flush(struct source *source, uint64_t time)
{
    (void)time;
    flush_accounts(&from_source(source)->tracker, false);
}

static void poller_stop(struct source *source)
{
    struct poller *poller = from_source(source);
    struct tracker *tracker = &poller->tracker;
    if (tracker->is_alone)
        accounting_end(poller->request->accounting);
    poller->is_ending = true;
    begin_round(poller, 0);
    make_round(poller, kernel_clock());
    if (tracker->stopper)
        stopper_await(tracker->stopper, LAST_STOPS_PATIENCE);
    poll_collect_stops(tracker);
    stopper_free(TAKE(tracker->stopper));
    flush_accounts(tracker, true);
    if (tracker->distant_stops > DISTANT_STOPS_UNNOTED + tracker->busy_stops / 2)
        profile_add_note(tracker->profile,
                         "The scheduler did not let the ptrace sampler preempt threads. So time "
                         "spent just before a system call is unsampled.");
    if (tracker->cut_calls)
        profile_add_note(tracker->profile,
                         "Stopping a thread may have cut %" PRIu64 " system calls short. Such "
                         "threads were sampled less often while in the kernel.",
                         tracker->cut_calls);
}

static struct source *poller_new(const struct source_kind *kind,
                                 const struct source_request *request)
{
    struct poller *poller = allocate(1, sizeof *poller);
    *poller = (struct poller){.source = {.kind = kind, .descriptor = -1}, .request = request};
    return &poller->source;
}

static bool check_request(const struct source_request *request, struct error *error)
{
    const struct target *target = request->target;
    if (target->kind != TARGET_COMMAND && target->kind != TARGET_PROCESSES)
        return fail(error, "Use the bpf or the perf sampler, or name processes with -p.",
                    "the ptrace sampler cannot record a cgroup or the whole machine");
    if (!sampler_check_clock(&ptrace_sampler, request, error))
        return false;
    vector_for_each (pid, &target->pids.ids)
        if (!process_check_stopping(*pid, error))
            return false;
    return true;
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    return check_request(request, error) ? poller_new(&ptrace_sampler, request) : NULL;
}

/* The caller of stackwell_start() lets us in only once it has heard from us. */
static bool check_waiting(const struct target *target, struct error *error)
{
    if (target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP)
        return fail(error, "That takes sudo, and Linux 5.19. Or name processes with -p.",
                    "only the bpf sampler records the waiting of a cgroup or the whole machine");
    vector_for_each (pid, &target->pids.ids)
        if (target->kind != TARGET_CALLER && !process_check_access(*pid, error))
            return fail_within(error, "--wall");
    return true;
}

static struct source *open_waits(const struct source_request *request, struct error *error)
{
    return check_waiting(request->target, error) ? poller_new(&wait_poller, request) : NULL;
}

const struct source_kind ptrace_sampler = {
    .name = "ptrace",
    .gives =
        GIVES_SAMPLES | GIVES_WAITS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
#ifdef __aarch64__
    .harm = "on aarch64 the ptrace sampler can make a system call end short or with EINTR",
#endif
    .open = open_sampler,
    .close = poller_close,
    .start = poller_start,
    .update = poller_update,
    .flush = poller_flush,
    .stop = poller_stop,
    .keep_stacks = poller_keep_stacks,
    .add_task = poller_add_task,
    .remove_process = poller_remove_process,
};

const struct source_kind wait_poller = {
    .name = "waits",
    .gives = GIVES_WAITS | GIVES_CAPTURES,
    .open = open_waits,
    .close = poller_close,
    .start = poller_start,
    .update = poller_update,
    .flush = poller_flush,
    .stop = poller_stop,
    .keep_stacks = poller_keep_stacks,
};
