#include "sources/ptrace/tracked_threads.h"

#include "base/system.h"
#include "sources/ptrace/access.h"

#include <unistd.h>

void tracker_init(struct tracker *tracker, bool stops_threads)
{
    tracker->snapshot = snapshot_new();
    tracker->stopper = stops_threads ? stopper_new() : NULL;
    /* The other half is for the files that the target maps. */
    tracker->spare_descriptors = raise_descriptor_limit() / 2;
}

static void thread_free(struct tracked_thread *thread)
{
    thread->tracker->spare_descriptors += thread->schedstat >= 0;
    close_indirect(&thread->schedstat);
    free(thread);
}

static void process_free(struct tracked_process *process)
{
    map_for_each (entry, &process->threads)
        thread_free(entry->value.pointer);
    map_free(&process->threads);
    vector_free(&process->active);
    id_list_free(&process->only_threads);
    new_mappings_free(&process->mappings);
    vector_free(&process->python_owners.by_id);
    free(process);
}

void tracker_free(struct tracker *tracker)
{
    stopper_free(tracker->stopper);
    map_for_each (entry, &tracker->processes)
        process_free(entry->value.pointer);
    map_free(&tracker->processes);
    snapshot_free(tracker->snapshot);
}

struct moment tracker_moment(const struct tracked_thread *thread)
{
    struct task_id id = thread->subject.id;
    return (struct moment){thread->tracker->now, id.pid, id.tid, CPU_UNKNOWN};
}

stack_id tracker_running_stack(const struct tracked_thread *thread)
{
    struct task_id id = thread->subject.id;
    return resolver_running_stack(thread->tracker->resolver, id.pid, id.tid);
}

static void introduce_process(const struct tracker *tracker, int32_t pid,
                              const struct thread_stat *stat, bool is_new)
{
    struct moment moment = {tracker->now, pid, pid, CPU_UNKNOWN};
    struct fork parent = {stat->parent_pid, stat->parent_pid};
    if (is_new && resolver_is_running(tracker->resolver, stat->parent_pid))
        resolver_fork(tracker->resolver, &moment, &parent);
    /* It may have been through an exec since, so it inherits nothing. */
    resolver_expect_exec(tracker->resolver, pid, stat->parent_pid);
    resolver_rename(tracker->resolver, &moment, stat->name, false);
}

struct tracked_process *tracker_add_process(struct tracker *tracker, int32_t pid, bool is_new)
{
    struct thread_stat stat;
    struct error refusal;
    if (pid == getpid() || !procfs_live_thread(pid) ||
        !thread_read_stat((struct task_id){pid, pid}, &stat))
        return NULL;
    if (!process_check_access(pid, &refusal)) {
        profile_add_note(tracker->profile,
                         "%s of %s is left out, since its memory cannot be read. %s",
                         tracker->is_alone ? "The time" : "The waiting", stat.name, refusal.remedy);
        return NULL;
    }
    struct tracked_process *process = allocate(1, sizeof *process);
    *process = (struct tracked_process){.pid = pid, .is_new = is_new, .quiet_until = tracker->now};
    map_insert(&tracker->processes, (uint32_t)pid)->pointer = process;
    if (tracker->is_alone)
        introduce_process(tracker, pid, &stat, is_new);
    return process;
}

void tracker_remove_process(struct tracker *tracker, struct tracked_process *process)
{
    if (tracker->is_alone && resolver_is_running(tracker->resolver, process->pid))
        resolver_exit(tracker->resolver,
                      &(struct moment){tracker->now, process->pid, process->pid, CPU_UNKNOWN},
                      &(struct fork){0});
    map_remove(&tracker->processes, (uint32_t)process->pid);
    process_free(process);
}

static void add_thread(struct tracker *tracker, struct tracked_process *process, int32_t tid)
{
    struct tracked_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct tracked_thread){.tracker = tracker,
                                      .process = process,
                                      .subject.id = {process->pid, tid},
                                      .schedstat = -1,
                                      .polled_at = process->quiet_until};
    if (tracker->spare_descriptors)
        thread->schedstat = thread_open_file(thread->subject.id, "schedstat");
    tracker->spare_descriptors -= thread->schedstat >= 0;
    /* What it did before the recording does not count. */
    if (!process->is_new && !process->was_scanned) {
        thread_read_times(thread->subject.id, thread->schedstat, &thread->times);
        process->explained_time += thread->times.running;
    } else if (tracker->is_alone && tid != process->pid) {
        struct moment moment = tracker_moment(thread);
        resolver_fork(tracker->resolver, &moment, &(struct fork){process->pid, process->pid});
    }
    map_insert(&process->threads, (uint32_t)tid)->pointer = thread;
}

void tracker_find_threads(struct tracker *tracker, struct tracked_process *process)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(process->pid, &tids);
    vector_for_each (tid, &tids.ids)
        if (!map_find(&process->threads, (uint32_t)*tid) &&
            (!process->only_threads.ids.count || id_list_contains(&process->only_threads, *tid)))
            add_thread(tracker, process, *tid);
}

/* The main thread stands for the process, and so stays in the resolver until that ends. */
void tracker_remove_thread(struct tracked_thread *thread)
{
    struct moment moment = tracker_moment(thread);
    if (thread->tracker->is_alone && moment.tid != moment.pid)
        resolver_exit(thread->tracker->resolver, &moment, &(struct fork){0});
    map_remove(&thread->process->threads, (uint32_t)moment.tid);
    thread_free(thread);
}
