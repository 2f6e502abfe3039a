#include "runtimes/jit/table.h"

#include "base/system.h"

enum {
    /* Each is asked for an address that is not listed. A later fork inherits no names. */
    ANCESTORS_MAX = 64
};

static void release_process(struct jit_process *process)
{
    if (!process || --process->references > 0)
        return;
    if (process->joined && process->joined->leave)
        process->joined->leave(process);
    vector_for_each (piece, &process->pieces) {
        jit_name_free(&(*piece)->name);
        frame_shapes_free(&(*piece)->shapes);
        free((void *)(*piece)->code.bytes);
        free(*piece);
    }
    vector_free(&process->pieces);
    jit_list_free(&process->precompiled);
    map_for_each (file, &process->listed_files)
        if (file->value.pointer)
            process->runtime->files->close(file->value.pointer);
    map_free(&process->listed_files);
    jit_file_free(process->dump);
    jit_file_free(process->map);
    jit_file_free(process->relayed);
    live_code_free(&process->live_code);
    registered_code_free(&process->registered);
    jit_instructions_free(&process->instructions);
    release_process(process->parent);
    process_facts_free(&process->facts);
    root_release(process->root);
    free(process->folder);
    free(process->fault);
    free(process->announced_dump);
    free(process);
}

static void end_process(struct jit_process *process)
{
    jit_naming_finish(process);
    release_process(process);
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

static struct jit_process *add_process(struct jit_table *table, const struct live_process *task,
                                       struct jit_process *parent, uint64_t time)
{
    struct jit_process *process =
        map_find_or_add(&table->processes, (uint32_t)task->pid, sizeof *process);
    *process = (struct jit_process){.pid = task->pid,
                                    .table = table,
                                    .root = root_retain(task->root),
                                    .facts = {.own_pid = task->pid},
                                    .folder = copy_string(USUAL_LIST_FOLDER),
                                    .live_code = {.pid = task->pid},
                                    .references = 1,
                                    .parent = parent,
                                    .forked_at = time};
    if (parent) {
        parent->references++;
        process->ancestor_count = parent->ancestor_count + 1;
        process->runtime = parent->runtime;
    }
    process->has_facts = !table->archive && process_facts_read(task->pid, &process->facts);
    if (!process->has_facts)
        process->facts.started_at = time + table->wall_offset;
    return process;
}

void jit_table_notice(struct jit_table *table, const struct live_process *task, const char *path,
                      uint64_t time)
{
    static const char *const kernel_pages[] = {"[vdso]", "[vsyscall]", "[vectors]", "[sigpage]",
                                               "[uprobes]"};
    if (equals_any(path, kernel_pages, COUNT_OF(kernel_pages)) ||
        !(mapping_is_anonymous(path) || jit_path_is_dump(path) || runtime_mapped_by(path)))
        return;
    struct jit_process *process =
        jit_table_find(table, task->pid) ?: add_process(table, task, NULL, time);
    if (jit_path_is_dump(path) && path[0] == '/') {
        free(process->announced_dump);
        process->announced_dump = copy_string(path);
        process->announced_at = time;
        process->read_until = 0;
    }
    if (process->runtime)
        return;
    process->runtime = runtime_mapped_by(path);
    /* A fork has none of the runtime's threads, and nothing of its own to ask or to clear up. */
    process->joined = table->archive || process->parent ? NULL : process->runtime;
    if (process->joined && process->joined->join)
        process->joined->join(process);
}

void jit_table_fork(struct jit_table *table, const struct live_process *child, uint64_t time)
{
    jit_table_forget(table, child->pid);
    struct jit_process *parent = jit_table_find(table, child->parent_pid);
    if (parent && parent->ancestor_count < ANCESTORS_MAX)
        add_process(table, child, parent, time);
}

/* A runtime maps its own first library early in its start, and others only by running code. */
static bool has_several_foreign_files(const struct live_process *process)
{
    const struct image *first = NULL;
    address_space_for_each (region, &process->space) {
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
    table->may_wait = false;
    if (!known)
        return;
    known->runs_generated_code |= has_several_foreign_files(process);
    known->may_wait = true;
    jit_process_catch_up(known, time);
    known->may_wait = false;
}

void jit_table_sweep(struct jit_table *table, const struct tasks *tasks, uint64_t time)
{
    table->may_wait = false;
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

void jit_table_hurry(struct jit_table *table)
{
    map_for_each (entry, &table->processes)
        jit_naming_hurry(entry->value.pointer);
}

void jit_table_forget_ids(struct jit_table *table)
{
    map_for_each (entry, &table->processes)
        jit_naming_forget_ids(entry->value.pointer);
}
