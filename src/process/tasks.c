#include "process/tasks.h"

#include "analysis/addresses.h"

#include <string.h>

static void free_process(struct live_process *process)
{
    if (!process)
        return;
    process_clear_for_exec(process);
    root_release(process->root);
    free(process);
}

void tasks_free(struct tasks *tasks)
{
    map_for_each (entry, &tasks->processes)
        free_process(entry->value.pointer);
    map_free(&tasks->processes);
}

struct live_process *tasks_find(const struct tasks *tasks, int32_t pid)
{
    return map_pointer(&tasks->processes, (uint32_t)pid);
}

struct live_process *tasks_add(struct tasks *tasks, int32_t pid, const struct live_process *parent)
{
    struct live_process *process = allocate(1, sizeof *process);
    process->pid = pid;
    process->parent_pid = parent ? parent->pid : -1;
    if (parent) {
        address_space_copy(&process->space, &parent->space);
        tasks->copied_regions += parent->space.count;
        process->root = root_retain(parent->root);
        process->interpreter = parent->interpreter;
        process->unwalked_interpreter = parent->unwalked_interpreter;
        process->out_of_date = parent->out_of_date;
    }
    union map_value *slot = map_insert(&tasks->processes, (uint32_t)pid);
    free_process(slot->pointer);
    slot->pointer = process;
    return process;
}

static void forget_ended_threads(struct live_process *process, uint64_t time)
{
    if (process->threads.count == process->running_threads)
        return;
    struct map kept = {0};
    map_for_each (entry, &process->threads) {
        struct live_thread *thread = entry->value.pointer;
        if (thread->ended_at && thread->ended_at < time)
            free(thread);
        else
            map_insert(&kept, entry->key)->pointer = thread;
    }
    map_free(&process->threads);
    process->threads = kept;
}

void tasks_forget_ended(struct tasks *tasks, uint64_t time)
{
    struct map kept = {0};
    map_for_each (entry, &tasks->processes) {
        struct live_process *process = entry->value.pointer;
        forget_ended_threads(process, time);
        if (process->threads.count)
            map_insert(&kept, entry->key)->pointer = process;
        else
            free_process(process);
    }
    map_free(&tasks->processes);
    tasks->processes = kept;
}

size_t tasks_count_regions(const struct tasks *tasks)
{
    size_t count = 0;
    map_for_each (entry, &tasks->processes)
        count += ((const struct live_process *)entry->value.pointer)->space.count;
    return count;
}

bool tasks_check_size(struct tasks *tasks, struct error *error)
{
    if (tasks->copied_regions < LIVE_MAPPINGS_MAX / 16)
        return true;
    tasks->copied_regions = 0;
    return check_live_mappings(tasks_count_regions(tasks), error);
}

void tasks_renew(struct tasks *tasks, struct renewal *renewal)
{
    map_for_each (entry, &tasks->processes) {
        struct live_process *process = entry->value.pointer;
        process->row = 0;
        map_for_each (member, &process->threads) {
            struct live_thread *thread = member->value.pointer;
            thread->row = 0;
            if (thread->ended_at)
                thread->running_stack = 0;
            renewal_keep_stack(renewal, &thread->running_stack);
        }
    }
}

struct live_thread *process_find_thread(const struct live_process *process, int32_t tid)
{
    return map_pointer(&process->threads, (uint32_t)tid);
}

struct live_thread *process_set_thread(struct live_process *process, int32_t tid, const char *name)
{
    struct live_thread named = {.tid = tid};
    memcpy(named.name, name, strnlen(name, sizeof named.name - 1));
    union map_value *slot = map_insert(&process->threads, (uint32_t)tid);
    struct live_thread *thread = slot->pointer;
    process->running_threads += !thread || thread->ended_at;
    if (!thread)
        slot->pointer = thread = allocate(1, sizeof *thread);
    *thread = named;
    process->has_had_threads |= tid != process->pid;
    if (tid == process->pid || !process->name[0]) {
        memcpy(process->name, named.name, sizeof process->name);
        process->row = 0;
    }
    return thread;
}

void process_end_thread(struct live_process *process, struct live_thread *thread, uint64_t time)
{
    process->running_threads -= !thread->ended_at;
    thread->ended_at = max_u64(time, 1);
}

void process_clear_for_exec(struct live_process *process)
{
    map_free_with_values(&process->threads);
    process->running_threads = 0;
    address_space_free(&process->space);
    process->interpreter = process->unwalked_interpreter = (struct region){0};
    process->interpreter_has_run = false;
    map_free_with_values(&process->given_names.by_id);
    process->given_names = (struct given_names){0};
    process->out_of_date = false;
}

process_id process_row(struct live_process *process, struct profile *profile)
{
    if (!process->row)
        process->row = profile_add_process(
            profile, &(struct process){process->pid, process->parent_pid, process->name});
    return process->row;
}

thread_id process_thread_row(struct live_process *process, struct live_thread *thread,
                             struct profile *profile)
{
    if (process_row(process, profile) != thread->row_process || !thread->row) {
        thread->row = profile_add_thread(
            profile, &(struct thread){process->row, thread->tid, thread_title(thread)});
        thread->row_process = process->row;
    }
    return thread->row;
}
