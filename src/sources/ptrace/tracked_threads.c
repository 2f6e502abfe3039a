#include "sources/ptrace/tracked_threads.h"

#include "base/system.h"
#include "sources/ptrace/access.h"

#include <unistd.h>

void tracker_init(struct tracker *tracker, struct resolver *resolver, struct profile *profile,
                  bool is_alone)
{
    /* The other half is for the files that the target maps. */
    *tracker = (struct tracker){.resolver = resolver,
                                .profile = profile,
                                .is_alone = is_alone,
                                .snapshot = snapshot_new(),
                                .spare_descriptors = raise_descriptor_limit() / 2};
}

static void process_free(struct tracker *tracker, struct tracked_process *process)
{
    map_for_each (entry, &process->threads) {
        struct tracked_thread *thread = entry->value.pointer;
        tracker->spare_descriptors += thread->schedstat >= 0;
        close_indirect(&thread->schedstat);
        free(thread);
    }
    map_free(&process->threads);
    vector_free(&process->active);
    id_list_free(&process->only_threads);
    new_mappings_free(&process->mappings);
    vector_free(&process->python_owners.by_id);
    free(process);
}

void tracker_free(struct tracker *tracker)
{
    map_for_each (entry, &tracker->processes)
        process_free(tracker, entry->value.pointer);
    map_free(&tracker->processes);
    snapshot_free(tracker->snapshot);
}

struct moment tracker_moment(const struct tracker *tracker, const struct tracked_thread *thread)
{
    return (struct moment){tracker->now, thread->subject.id.pid, thread->subject.id.tid,
                           CPU_UNKNOWN};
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
        AUTO_FREE char *note = format_string(
            "%s of %s is left out, since its memory cannot be read. %s",
            tracker->is_alone ? "The time" : "The waiting", stat.name, refusal.remedy);
        profile_add_property(tracker->profile, PROPERTY_NOTE, note);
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
    process_free(tracker, process);
}

static void add_thread(struct tracker *tracker, struct tracked_process *process, int32_t tid)
{
    struct tracked_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct tracked_thread){.process = process,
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
        struct moment moment = tracker_moment(tracker, thread);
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
void tracker_remove_thread(struct tracker *tracker, struct tracked_thread *thread)
{
    struct moment moment = tracker_moment(tracker, thread);
    if (tracker->is_alone && moment.tid != moment.pid)
        resolver_exit(tracker->resolver, &moment, &(struct fork){0});
    map_remove(&thread->process->threads, (uint32_t)moment.tid);
    tracker->spare_descriptors += thread->schedstat >= 0;
    close_indirect(&thread->schedstat);
    free(thread);
}

static void follow_exec(struct tracker *tracker, struct tracked_thread *thread)
{
    struct tracked_process *process = thread->process;
    thread_account_close(&thread->account, tracker->resolver, tracker_moment(tracker, thread));
    thread->subject = (struct subject){.id = thread->subject.id};
    new_mappings_free(&process->mappings);
    process->mappings_read_at = 0;
    struct moment moment = tracker_moment(tracker, thread);
    if (tracker->is_alone)
        resolver_rename(tracker->resolver, &moment, thread->stat.name, true);
}

bool tracker_update_thread(struct tracker *tracker, struct tracked_thread *thread)
{
    struct tracked_process *process = thread->process;
    struct thread_stat *stat = &thread->stat;
    if (!thread_read_stat(thread->subject.id, stat) || thread_has_ended(stat))
        return false;
    if (stat->program && process->program && stat->program != process->program)
        follow_exec(tracker, thread);
    process->program = stat->program ? stat->program : process->program;
    struct moment moment = tracker_moment(tracker, thread);
    if (strcmp(stat->name, resolver_thread_name(tracker->resolver, &moment)) != 0)
        resolver_rename(tracker->resolver, &moment, stat->name, false);
    return true;
}
