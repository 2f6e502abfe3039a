#include "sources/ptrace/poller.h"

#include "base/hash.h"
#include "base/system.h"
#include "sources/ptrace/access.h"
#include "sources/ptrace/stop/own_scheduling.h"
#include "sources/ptrace/thread_poll.h"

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
    /* Rounds and scans for threads are at least this many times as far apart as they take. */
    ROUND_PACE = 4,
    SCAN_PACE = 40,
};

struct poller {
    struct source source;
    const struct source_request *request;
    struct polling polling;
    struct map refused;   /* the pids of processes that have ended or are not ours to look into */
    struct id_list found; /* processes to add after this round */
    uint64_t previous_round, previous_cost, next_round, next_flush, refusals_end;
    uint64_t next_need; /* before this no process needs a round */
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

static void make_active(struct tracked_thread *thread)
{
    if (!thread->is_active)
        vector_push(&thread->process->active, thread);
    thread->is_active = true;
}

static void poll_and_activate(struct poller *poller, struct tracked_thread *thread)
{
    struct tracker *tracker = &poller->polling.tracker;
    if (poll_thread(&poller->polling, thread)) {
        thread->ran_at = tracker->now;
        if (tracker->is_alone)
            procfs_list_children(thread->subject.id.pid, thread->subject.id.tid, &poller->found);
    }
    make_active(thread);
}

static void close_account(struct tracker *tracker, struct tracked_thread *thread)
{
    poll_assume_settled(thread, thread->process->quiet_until);
    thread_account_close(&thread->account, tracker->resolver, tracker_moment(tracker, thread));
}

static void prune_active(struct tracker *tracker, struct tracked_process *process)
{
    size_t kept = 0;
    vector_for_each (item, &process->active) {
        struct tracked_thread *thread = *item;
        thread->is_active = !thread->is_settled || tracker->now < thread->ran_at + ACTIVE_TIME;
        if (thread->has_ended) {
            close_account(tracker, thread);
            tracker_remove_thread(tracker, thread);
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
    tracker_find_threads(&poller->polling.tracker, process);
    uint64_t cost = own_cpu_time() - start;
    process->was_scanned = true;
    map_for_each (entry, &process->threads) {
        struct tracked_thread *thread = entry->value.pointer;
        if (thread->is_active)
            continue;
        poll_assume_settled(thread, process->quiet_until);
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
    struct tracker *tracker = &poller->polling.tracker;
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
    struct tracker *tracker = &poller->polling.tracker;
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
    VECTOR(struct tracked_process *) ended = {0};
    map_for_each (entry, &tracker->processes)
        if (((struct tracked_process *)entry->value.pointer)->has_ended)
            vector_push(&ended, entry->value.pointer);
    vector_for_each (process, &ended)
        tracker_remove_process(tracker, *process);
    vector_free(&ended);
}

/* Gives the number of threads. */
static size_t flush_accounts(struct tracker *tracker, bool is_last)
{
    size_t count = 0;
    map_for_each (entry, &tracker->processes) {
        const struct tracked_process *process = entry->value.pointer;
        count += process->threads.count;
        map_for_each (member, &process->threads) {
            struct tracked_thread *thread = member->value.pointer;
            poll_assume_settled(thread, process->quiet_until);
            (is_last ? thread_account_close : thread_account_flush)(
                &thread->account, tracker->resolver, tracker_moment(tracker, thread));
        }
    }
    return count;
}

void poller_keep_stacks(struct source *source, struct renewal *renewal)
{
    map_for_each (entry, &from_source(source)->polling.tracker.processes) {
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
    struct tracker *tracker = &poller->polling.tracker;
    tracker->now = time;
    poller->next_need = tracker->processes.count ? time + FLUSH_INTERVAL : 0;
    poll_collect_stops(&poller->polling);
    map_for_each (entry, &tracker->processes)
        visit(poller, entry->value.pointer);
    if (!poller->polling.stopper)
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

bool poller_add_task(struct source *source, struct task_id task, struct error *error)
{
    if (!process_check_stopping(task.pid, error))
        return false;
    struct poller *poller = from_source(source);
    struct tracker *tracker = &poller->polling.tracker;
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

void poller_remove_process(struct source *source, int32_t pid)
{
    struct tracker *tracker = &from_source(source)->polling.tracker;
    struct tracked_process *process = map_pointer(&tracker->processes, (uint32_t)pid);
    if (process)
        tracker_remove_process(tracker, process);
}

struct source *poller_open(const struct source_kind *kind, const struct source_request *request)
{
    struct poller *poller = allocate(1, sizeof *poller);
    *poller = (struct poller){.source = source_of_kind(kind), .request = request};
    poller->source.drain_interval = 0;
    return &poller->source;
}

static void begin_accounting(struct poller *poller)
{
    const struct source_request *request = poller->request;
    accounting_explain_all(request->accounting, GAP_UNSAMPLED_NOT_CAUGHT);
    if (poller->source.kind->harm) {
        AUTO_FREE char *note = format_string("Beware that %s.", poller->source.kind->harm);
        profile_add_property(request->profile, PROPERTY_NOTE, note);
    }
    if (request->target->kind != TARGET_COMMAND) {
        poller_update(&poller->source, kernel_clock());
        accounting_restart(request->accounting);
    }
}

bool poller_start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct poller *poller = from_source(source);
    const struct source_request *request = poller->request;
    bool stops_threads = source->kind->gives & GIVES_SAMPLES;
    const struct chosen_event *event =
        stops_threads ? request->events->items : events_wall(request->events);
    poller->polling.may_cut_calls =
        request->sampler && strcmp(request->sampler, source->kind->name) == 0;
    uint64_t period =
        request->frequency_given ? max_u64(event->period, SHORTEST_PERIOD) : DEFAULT_PERIOD;
    if (stops_threads && !request->is_stand_in)
        request->profile->types.items[event->type].period = period;
    poller->polling.terms = (struct thread_account_terms){.profile = request->profile,
                                                          .type = event->type,
                                                          .period = period,
                                                          .counts_running = stops_threads,
                                                          .counts_waiting = event->counts_waiting};
    poller->polling.stopper = stops_threads ? stopper_new() : NULL;
    tracker_init(&poller->polling.tracker, resolver, request->profile,
                 stops_threads && !request->is_stand_in);
    if (stops_threads)
        own_scheduling_hurry();
    if (stops_threads && !request->is_stand_in)
        begin_accounting(poller);
    return true;
}

void poller_close(struct source *source)
{
    struct poller *poller = from_source(source);
    stopper_free(poller->polling.stopper);
    tracker_free(&poller->polling.tracker);
    map_free(&poller->refused);
    id_list_free(&poller->found);
    free(poller);
}

/* How long to rest after a round. A single long one, as when files are opened, is forgiven. */
static uint64_t pace(struct poller *poller, uint64_t cost)
{
    uint64_t usual = min_u64(cost, poller->previous_cost);
    poller->previous_cost = cost;
    return min_u64(ROUND_PACE * usual, REST_MAX);
}

/* Makes a round if one is due. */
void poller_update(struct source *source, uint64_t time)
{
    struct poller *poller = from_source(source);
    struct polling *polling = &poller->polling;
    uint64_t period = polling->terms.period;
    if (time >= poller->next_round) {
        poll_begin_round(polling, poller->previous_round ? time - poller->previous_round : 0);
        uint64_t start = own_cpu_time();
        make_round(poller, time);
        uint64_t rest = pace(poller, own_cpu_time() - start);
        /* Unevenly, so as not to fall into step with the target. */
        uint64_t interval = period * 3 / 4 + hash_mix(time, period) % (period / 2);
        uint64_t due = max_u64(poller->next_round, time - period / 2) + interval;
        poller->next_round = max_u64(max_u64(due, time + rest), poller->next_need);
    }
    poll_end_round(polling);
    source->drain_interval = poller->next_round - min_u64(poller->next_round, kernel_clock());
}

void poller_stop(struct source *source)
{
    struct poller *poller = from_source(source);
    struct polling *polling = &poller->polling;
    if (polling->tracker.is_alone)
        accounting_end(poller->request->accounting);
    poller->is_ending = true;
    poll_begin_round(polling, 0);
    make_round(poller, kernel_clock());
    if (polling->stopper)
        stopper_await(polling->stopper, LAST_STOPS_PATIENCE);
    poll_collect_stops(polling);
    stopper_free(TAKE(polling->stopper));
    flush_accounts(&polling->tracker, true);
    if (polling->distant_stops > DISTANT_STOPS_UNNOTED + polling->busy_stops / 2)
        profile_add_property(
            polling->tracker.profile, PROPERTY_NOTE,
            "This kernel did not let the ptrace sampler preempt threads. So a function "
            "that makes many system calls can have time that was spent just before them.");
    if (!polling->cut_calls)
        return;
    AUTO_FREE char *note =
        format_string("Stopping a thread may have cut %" PRIu64 " system calls short. Such "
                      "threads were sampled less often while in the kernel.",
                      polling->cut_calls);
    profile_add_property(polling->tracker.profile, PROPERTY_NOTE, note);
}
