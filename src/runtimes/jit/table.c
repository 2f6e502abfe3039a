#include "runtimes/jit/table.h"

static void end_process(struct jit_process *process)
{
    jit_naming_finish(process);
    jit_process_release(process);
}

/* All runtimes are told first, so that the waits for them overlap. */
void jit_table_free(struct jit_table *table)
{
    map_for_each (entry, &table->processes) {
        struct jit_process *process = entry->value.pointer;
        if (process->relays_more)
            jit_process_finish(process);
        process->may_wait = true;
    }
    map_for_each (entry, &table->processes)
        end_process(entry->value.pointer);
    map_free(&table->processes);
}

void jit_table_forget(struct jit_table *table, int32_t pid)
{
    struct jit_process *process = jit_table_find(table, pid);
    if (!process)
        return;
    end_process(process);
    map_remove(&table->processes, (uint32_t)pid);
}

static struct jit_process *add_process(struct jit_table *table, const struct live_process *process,
                                       struct jit_process *parent, uint64_t time)
{
    struct jit_process *added =
        jit_process_new(&table->settings, process->pid, process->root, parent, time);
    map_insert(&table->processes, (uint32_t)process->pid)->pointer = added;
    return added;
}

void jit_table_notice(struct jit_table *table, const struct live_process *process, const char *path,
                      uint64_t time)
{
    if (!jit_process_is_implied_by(path))
        return;
    struct jit_process *known = jit_table_find(table, process->pid);
    jit_process_notice(known ? known : add_process(table, process, NULL, time), path, time);
}

void jit_table_fork(struct jit_table *table, const struct live_process *child, uint64_t time)
{
    jit_table_forget(table, child->pid);
    struct jit_process *parent = jit_table_find(table, child->parent_pid);
    if (parent && parent->ancestor_count < JIT_ANCESTORS_MAX)
        add_process(table, child, parent, time);
}

/* A runtime maps its own first library early in its start, and others only by running code. */
static bool has_several_foreign_files(const struct live_process *process)
{
    const struct image *first = NULL;
    vector_for_each (region, &process->space.regions) {
        if (region->image->kind == CODE_JIT || region->image->file.binary)
            continue;
        if (first && first != region->image)
            return true;
        first = region->image;
    }
    return false;
}

void jit_table_request_names(struct jit_table *table, const struct live_process *process,
                             uint64_t time)
{
    struct jit_process *known = jit_table_find(table, process->pid);
    table->settings.may_wait = false;
    if (!known)
        return;
    known->runs_generated_code |= has_several_foreign_files(process);
    known->may_wait = true;
    jit_process_catch_up(known, time);
    known->may_wait = false;
}

void jit_table_sweep(struct jit_table *table, const struct tasks *tasks, uint64_t time)
{
    table->settings.may_wait = false;
    CLEANUP(id_list_free) struct id_list ended = {0};
    map_for_each (entry, &table->processes) {
        struct jit_process *process = entry->value.pointer;
        if (!tasks_find(tasks, process->pid))
            vector_push(&ended.ids, process->pid);
        jit_naming_sweep(process, time);
    }
    vector_for_each (pid, &ended.ids)
        jit_table_forget(table, *pid);
}

void jit_table_forget_ids(struct jit_table *table)
{
    map_for_each (entry, &table->processes)
        jit_naming_forget_ids(entry->value.pointer);
}
