#include "sources/ptrace/tracked_threads.h"

#include "base/system.h"
#include "sources/ptrace/access.h"

#include <unistd.h>

void watch_init(struct watch *watch, struct resolver *resolver, struct profile *profile,
                bool is_alone)
{
    /* The other half is for the files that the target maps. */
    *watch = (struct watch){.resolver = resolver,
                            .profile = profile,
                            .is_alone = is_alone,
                            .snapshot = snapshot_new(),
                            .spare_descriptors = raise_descriptor_limit() / 2};
}

static void process_free(struct watch *watch, struct watched_process *process)
{
    map_for_each (entry, &process->threads) {
        struct watched_thread *thread = entry->value.pointer;
        watch->spare_descriptors += thread->schedstat >= 0;
        close_indirect(&thread->schedstat);
        free(thread);
    }
    map_free(&process->threads);
    vector_free(&process->lively);
    id_list_free(&process->only_threads);
    new_mappings_free(&process->mappings);
    vector_free(&process->python_owners.by_id);
    free(process);
}

void watch_free(struct watch *watch)
{
    map_for_each (entry, &watch->processes)
        process_free(watch, entry->value.pointer);
    map_free(&watch->processes);
    snapshot_free(watch->snapshot);
}

struct moment watch_moment(const struct watch *watch, const struct watched_thread *thread)
{
    return (struct moment){watch->now, thread->subject.id.pid, thread->subject.id.tid, CPU_UNKNOWN};
}

static void introduce_process(const struct watch *watch, int32_t pid,
                              const struct thread_stat *stat, bool is_new)
{
    struct moment moment = {watch->now, pid, pid, CPU_UNKNOWN};
    struct fork parent = {stat->parent_pid, stat->parent_pid};
    if (is_new && resolver_is_running(watch->resolver, stat->parent_pid))
        resolver_fork(watch->resolver, &moment, &parent);
    /* It may have been through an exec since, so it inherits nothing. */
    resolver_expect_exec(watch->resolver, pid, stat->parent_pid);
    resolver_rename(watch->resolver, &moment, stat->name, false);
}

struct watched_process *watch_add_process(struct watch *watch, int32_t pid, bool is_new)
{
    struct thread_stat stat;
    struct error refusal;
    if (pid == getpid() || !procfs_live_thread(pid) ||
        !thread_read_stat((struct task_id){pid, pid}, &stat))
        return NULL;
    if (!process_check_access(pid, &refusal)) {
        AUTO_FREE char *note =
            format_string("%s of %s is left out, since its memory cannot be read. %s",
                          watch->is_alone ? "The time" : "The waiting", stat.name, refusal.remedy);
        profile_add_property(watch->profile, PROPERTY_NOTE, note);
        return NULL;
    }
    struct watched_process *process = allocate(1, sizeof *process);
    *process = (struct watched_process){.pid = pid, .is_new = is_new, .quiet_until = watch->now};
    map_insert(&watch->processes, (uint32_t)pid)->pointer = process;
    if (watch->is_alone)
        introduce_process(watch, pid, &stat, is_new);
    return process;
}

void watch_remove_process(struct watch *watch, struct watched_process *process)
{
    if (watch->is_alone && resolver_is_running(watch->resolver, process->pid))
        resolver_exit(watch->resolver,
                      &(struct moment){watch->now, process->pid, process->pid, CPU_UNKNOWN},
                      &(struct fork){0});
    map_remove(&watch->processes, (uint32_t)process->pid);
    process_free(watch, process);
}

static void add_thread(struct watch *watch, struct watched_process *process, int32_t tid)
{
    struct watched_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct watched_thread){.process = process,
                                      .subject.id = {process->pid, tid},
                                      .schedstat = -1,
                                      .looked_at = process->quiet_until};
    if (watch->spare_descriptors)
        thread->schedstat = thread_open_file(thread->subject.id, "schedstat");
    watch->spare_descriptors -= thread->schedstat >= 0;
    /* What it did before the recording does not count. */
    if (!process->is_new && !process->has_had_census) {
        thread_read_times(thread->subject.id, thread->schedstat, &thread->times);
        process->explained_time += thread->times.running;
    } else if (watch->is_alone && tid != process->pid) {
        struct moment moment = watch_moment(watch, thread);
        resolver_fork(watch->resolver, &moment, &(struct fork){process->pid, process->pid});
    }
    map_insert(&process->threads, (uint32_t)tid)->pointer = thread;
}

void watch_find_threads(struct watch *watch, struct watched_process *process)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(process->pid, &tids);
    vector_for_each (tid, &tids.ids)
        if (!map_find(&process->threads, (uint32_t)*tid) &&
            (!process->only_threads.ids.count || id_list_contains(&process->only_threads, *tid)))
            add_thread(watch, process, *tid);
}

/* The main thread stands for the process, and so stays in the resolver until that ends. */
void watch_remove_thread(struct watch *watch, struct watched_thread *thread)
{
    struct moment moment = watch_moment(watch, thread);
    if (watch->is_alone && moment.tid != moment.pid)
        resolver_exit(watch->resolver, &moment, &(struct fork){0});
    map_remove(&thread->process->threads, (uint32_t)moment.tid);
    watch->spare_descriptors += thread->schedstat >= 0;
    close_indirect(&thread->schedstat);
    free(thread);
}

static void follow_exec(struct watch *watch, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    thread_account_close(&thread->ledger, watch->resolver, watch_moment(watch, thread));
    thread->subject = (struct subject){.id = thread->subject.id};
    new_mappings_free(&process->mappings);
    process->mappings_read_at = 0;
    struct moment moment = watch_moment(watch, thread);
    if (watch->is_alone)
        resolver_rename(watch->resolver, &moment, thread->stat.name, true);
}

bool watch_update_thread(struct watch *watch, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    struct thread_stat *stat = &thread->stat;
    if (!thread_read_stat(thread->subject.id, stat) || thread_has_ended(stat))
        return false;
    if (stat->program && process->program && stat->program != process->program)
        follow_exec(watch, thread);
    process->program = stat->program ? stat->program : process->program;
    struct moment moment = watch_moment(watch, thread);
    if (strcmp(stat->name, resolver_thread_name(watch->resolver, &moment)) != 0)
        resolver_rename(watch->resolver, &moment, stat->name, false);
    return true;
}
