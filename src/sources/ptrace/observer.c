#include "sources/ptrace/observer.h"

#include "base/hash.h"
#include "base/system.h"
#include "sources/merge.h"
#include "sources/ptrace/own_scheduling.h"
#include "sources/ptrace/thread_poll.h"

#include <inttypes.h>

#define DEFAULT_PERIOD (SECOND / 99)
#define SHORTEST_PERIOD MILLISECOND
/* A thread that has run is looked at in every round for this long. */
#define LIVELY_TIME SECOND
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
    /* Rounds and censuses are at least this many times as far apart as they take. */
    ROUND_PACE = 4,
    CENSUS_PACE = 40,
};

struct observer {
    struct looking looking;
    const struct target *target;
    struct accounting *accounting;
    struct map refused;   /* the pids of processes that have ended or are not ours to look into */
    struct id_list found; /* processes to add after this round */
    uint64_t previous_round, previous_cost, next_round, next_flush, refusals_end;
    uint64_t next_need; /* before this no process needs a round */
    bool is_ending;
};

static uint64_t own_cpu_time(void)
{
    return clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static void make_lively(struct watched_thread *thread)
{
    if (!thread->is_lively)
        vector_push(&thread->process->lively, thread);
    thread->is_lively = true;
}

static void look(struct observer *observer, struct watched_thread *thread)
{
    struct watch *watch = &observer->looking.watch;
    if (look_at_thread(&observer->looking, thread)) {
        thread->ran_at = watch->now;
        if (watch->is_alone)
            procfs_list_children(thread->subject.id.pid, thread->subject.id.tid, &observer->found);
    }
    make_lively(thread);
}

static void close_ledger(struct watch *watch, struct watched_thread *thread)
{
    look_assume_settled(thread, thread->process->quiet_until);
    thread_account_close(&thread->ledger, watch->resolver, watch_moment(watch, thread));
}

static void prune_lively(struct watch *watch, struct watched_process *process)
{
    size_t kept = 0;
    vector_for_each (item, &process->lively) {
        struct watched_thread *thread = *item;
        thread->is_lively = !thread->is_settled || watch->now < thread->ran_at + LIVELY_TIME;
        if (thread->has_ended) {
            close_ledger(watch, thread);
            watch_remove_thread(watch, thread);
        } else if (thread->is_lively) {
            process->lively.items[kept++] = thread;
        }
    }
    process->lively.count = kept;
}

/* Looks at every thread that the round has not. Gives the CPU time that finding them took. */
static uint64_t take_census(struct observer *observer, struct watched_process *process)
{
    uint64_t start = own_cpu_time();
    watch_find_threads(&observer->looking.watch, process);
    uint64_t cost = own_cpu_time() - start;
    process->has_had_census = true;
    map_for_each (entry, &process->threads) {
        struct watched_thread *thread = entry->value.pointer;
        if (thread->is_lively)
            continue;
        look_assume_settled(thread, process->quiet_until);
        look(observer, thread);
    }
    return cost;
}

/*
 * The process's CPU time is read before that of its threads, so it can exceed theirs only by what
 * the others have used: those that were quiet, are new, or have ended.
 */
static void visit(struct observer *observer, struct watched_process *process)
{
    struct watch *watch = &observer->looking.watch;
    bool checks = watch->now >= process->next_check || observer->is_ending;
    uint64_t total = 0;
    bool exists = !checks || cpu_time_of_process(process->pid, &total);
    vector_for_each (thread, &process->lively)
        look(observer, *thread);
    if (checks) {
        uint64_t pause = process->threads.count * CHECK_INTERVAL_PER_THREAD;
        if (!exists || !process->has_had_census ||
            total > process->explained_time + process->unexplained_time)
            pause = max_u64(pause, min_u64(CENSUS_PACE * take_census(observer, process), REST_MAX));
        process->unexplained_time =
            max_u64(process->unexplained_time, total - min_u64(total, process->explained_time));
        process->quiet_until = watch->now;
        process->next_check = watch->now + pause;
    }
    prune_lively(watch, process);
    process->has_ended = !process->threads.count && !procfs_live_thread(process->pid);
    observer->next_need =
        min_u64(observer->next_need, process->lively.count ? 0 : process->next_check);
}

static void add_found_processes(struct observer *observer)
{
    struct watch *watch = &observer->looking.watch;
    const struct target *target = observer->target;
    if (watch->now > observer->refusals_end) {
        map_free(&observer->refused);
        observer->refusals_end = watch->now + REFUSAL_TIME;
    }
    /* A visit may add to the list. */
    for (size_t i = 0; i < observer->found.ids.count; i++) {
        uint32_t pid = (uint32_t)observer->found.ids.items[i];
        if (map_find(&watch->processes, pid) || map_find(&observer->refused, pid))
            continue;
        bool is_new = target->kind == TARGET_COMMAND ||
                      (observer->previous_round && !id_list_contains(&target->pids, (int32_t)pid));
        struct watched_process *process = watch_add_process(watch, (int32_t)pid, is_new);
        if (!process) {
            map_insert(&observer->refused, pid);
            if (watch->is_alone && procfs_live_thread((int32_t)pid))
                accounting_explain(observer->accounting, (int32_t)pid, GAP_UNSAMPLED_UNREACHED);
            continue;
        }
        process->quiet_until = observer->previous_round ? observer->previous_round : watch->now;
        visit(observer, process);
    }
    observer->found.ids.count = 0;
}

static void remove_ended_processes(struct watch *watch)
{
    VECTOR(struct watched_process *) ended = {0};
    map_for_each (entry, &watch->processes)
        if (((struct watched_process *)entry->value.pointer)->has_ended)
            vector_push(&ended, entry->value.pointer);
    vector_for_each (process, &ended)
        watch_remove_process(watch, *process);
    vector_free(&ended);
}

/* Gives the number of threads. */
static size_t flush_ledgers(struct watch *watch, bool is_last)
{
    size_t count = 0;
    map_for_each (entry, &watch->processes) {
        const struct watched_process *process = entry->value.pointer;
        count += process->threads.count;
        map_for_each (member, &process->threads) {
            struct watched_thread *thread = member->value.pointer;
            look_assume_settled(thread, process->quiet_until);
            (is_last ? thread_account_close : thread_account_flush)(
                &thread->ledger, watch->resolver, watch_moment(watch, thread));
        }
    }
    return count;
}

void observer_forget_stacks(struct observer *observer)
{
    map_for_each (entry, &observer->looking.watch.processes) {
        struct watched_process *process = entry->value.pointer;
        map_for_each (member, &process->threads) {
            struct watched_thread *thread = member->value.pointer;
            thread_account_forget_stack(&thread->ledger);
            thread->caution = (struct caution){0};
            thread->is_settled = false;
            make_lively(thread);
        }
    }
}

static void make_round(struct observer *observer, uint64_t time)
{
    struct watch *watch = &observer->looking.watch;
    watch->now = time;
    observer->next_need = watch->processes.count ? time + FLUSH_INTERVAL : 0;
    look_collect_stops(&observer->looking);
    map_for_each (entry, &watch->processes)
        visit(observer, entry->value.pointer);
    if (!observer->looking.stopper)
        resolver_list_processes(watch->resolver, &observer->found);
    else if (watch->is_alone && !observer->previous_round)
        target_list_processes(observer->target, &observer->found);
    add_found_processes(observer);
    remove_ended_processes(watch);
    if (time >= observer->next_flush)
        observer->next_flush =
            time + FLUSH_INTERVAL + flush_ledgers(watch, false) * FLUSH_INTERVAL_PER_THREAD;
    observer->previous_round = time;
}

void observer_add_task(struct observer *observer, struct task_id task)
{
    struct watch *watch = &observer->looking.watch;
    watch->now = kernel_clock();
    if (!task.tid)
        resolver_adopt_anew(watch->resolver, task.pid, watch->now);
    struct watched_process *process = map_pointer(&watch->processes, (uint32_t)task.pid)
                                          ?: watch_add_process(watch, task.pid, false);
    if (process && task.tid)
        vector_push(&process->only_threads.ids, task.tid);
    if (process)
        process->has_had_census = false;
    observer->next_need = observer->next_round = 0;
}

void observer_remove_process(struct observer *observer, int32_t pid)
{
    struct watch *watch = &observer->looking.watch;
    struct watched_process *process = map_pointer(&watch->processes, (uint32_t)pid);
    if (process)
        watch_remove_process(watch, process);
}

struct observer *observer_new(const struct source_request *request,
                              const struct chosen_event *event, struct resolver *resolver,
                              enum stopping stopping)
{
    struct observer *observer = allocate(1, sizeof *observer);
    bool is_alone = stopping != STOPS_NO_THREAD;
    observer->looking.may_cut_calls = stopping == STOPS_ANY_THREAD;
    uint64_t period =
        request->frequency_given ? max_u64(event->period, SHORTEST_PERIOD) : DEFAULT_PERIOD;
    if (is_alone && !request->is_backup)
        request->profile->types.items[event->type].period = period;
    observer->target = request->target;
    observer->accounting = request->accounting;
    observer->looking.terms =
        (struct thread_account_terms){.profile = request->profile,
                                      .type = event->type,
                                      .period = period,
                                      .counts_running = is_alone,
                                      .counts_waiting = event->counts_waiting};
    observer->looking.stopper = is_alone ? stopper_new() : NULL;
    watch_init(&observer->looking.watch, resolver, request->profile,
               is_alone && !request->is_backup);
    if (is_alone)
        own_scheduling_hurry();
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer)
        return;
    stopper_free(observer->looking.stopper);
    watch_free(&observer->looking.watch);
    map_free(&observer->refused);
    id_list_free(&observer->found);
    free(observer);
}

/* How long to rest after a round. A single long one, as when files are opened, is forgiven. */
static uint64_t pace(struct observer *observer, uint64_t cost)
{
    uint64_t usual = min_u64(cost, observer->previous_cost);
    observer->previous_cost = cost;
    return min_u64(ROUND_PACE * usual, REST_MAX);
}

uint64_t observer_drain(struct observer *observer, uint64_t time)
{
    struct looking *looking = &observer->looking;
    uint64_t period = looking->terms.period;
    if (time >= observer->next_round) {
        look_begin_round(looking, observer->previous_round ? time - observer->previous_round : 0);
        uint64_t start = own_cpu_time();
        make_round(observer, time);
        uint64_t rest = pace(observer, own_cpu_time() - start);
        /* Unevenly, so as not to fall into step with the target. */
        uint64_t interval = period * 3 / 4 + hash_mix(time, period) % (period / 2);
        uint64_t due = max_u64(observer->next_round, time - period / 2) + interval;
        observer->next_round = max_u64(max_u64(due, time + rest), observer->next_need);
    }
    look_end_round(looking);
    return observer->next_round - min_u64(observer->next_round, kernel_clock());
}

void observer_stop(struct observer *observer)
{
    struct looking *looking = &observer->looking;
    observer->is_ending = true;
    look_begin_round(looking, 0);
    make_round(observer, kernel_clock());
    if (looking->stopper)
        stopper_await(looking->stopper, LAST_STOPS_PATIENCE);
    look_collect_stops(looking);
    stopper_free(TAKE(looking->stopper));
    flush_ledgers(&looking->watch, true);
    if (looking->distant_stops > DISTANT_STOPS_UNNOTED + looking->busy_stops / 2)
        profile_add_property(
            looking->watch.profile, PROPERTY_NOTE,
            "This kernel did not let the ptrace sampler preempt threads. So a function "
            "that makes many system calls can have time that was spent just before them.");
    if (!looking->cut_calls)
        return;
    AUTO_FREE char *note =
        format_string("Stopping a thread may have cut %" PRIu64 " system calls short. Such "
                      "threads were sampled less often while in the kernel.",
                      looking->cut_calls);
    profile_add_property(looking->watch.profile, PROPERTY_NOTE, note);
}
