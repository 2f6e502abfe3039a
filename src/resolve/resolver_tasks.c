/* The part of the resolver that follows processes, threads and their mappings. */
#include "resolve/resolver_state.h"

#include "resolve/huge_page_text.h"

void resolver_announce(const struct resolver *resolver, const struct live_process *process)
{
    struct known_interpreter interpreter = resolver_interpreter(resolver, process->pid);
    vector_for_each (listener, &resolver->listeners)
        if ((*listener)->update)
            (*listener)->update(*listener, process->pid, interpreter);
}

static void announce_code(const struct resolver *resolver, int32_t pid, uint64_t time)
{
    vector_for_each (listener, &resolver->listeners)
        if ((*listener)->map)
            (*listener)->map(*listener, pid, time);
}

static void end_thread(const struct resolver *resolver, struct live_process *process,
                       struct live_thread *thread, uint64_t time)
{
    process_end_thread(process, thread, time);
    vector_for_each (listener, &resolver->listeners)
        if (!process->running_threads && (*listener)->remove)
            (*listener)->remove(*listener, process->pid);
}

/* A process that is gone before its root is looked at most likely had ours. */
static struct region open_mapping(struct resolver *resolver, const struct memory_mapping *mapping,
                                  uint64_t time)
{
    struct live_process *process = tasks_find(&resolver->tasks, mapping->pid);
    struct root **root = process ? &process->root : &(struct root *){NULL};
    if (!*root)
        *root = root_retain(resolver->own_root);
    struct region region =
        images_map(&resolver->images, mapping, time + resolver->options.wall_offset, root);
    region.image->last_in_use = time;
    if (!process)
        root_release(*root);
    return region;
}

static void add_region(struct resolver *resolver, struct live_process *process,
                       const struct moment *moment, thread_id thread,
                       const struct memory_mapping *mapping, struct region region)
{
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    uint64_t file_offset = mapping->file_offset;
    if (huge_page_text_find(&resolver->images, process, mapping,
                            moment->time + resolver->options.wall_offset, may_ask_procfs(resolver),
                            &region)) {
        region.image->last_in_use = moment->time;
        file_offset = binary_offset_of(region.image->file.binary, region.start - region.bias);
    } else {
        jit_table_notice(&resolver->generated, process, path, moment->time);
    }
    const struct region *known = address_space_find(&process->space, region.start);
    if (known && known->image == region.image && known->bias == region.bias &&
        known->end >= region.end)
        return;
    address_space_map(&process->space, &region);
    announce_code(resolver, process->pid, moment->time);
    if (region.image->interpreter)
        interpreters_notice(resolver, process, &region);
    struct mapping described = {region.image->module, mapping->start, mapping->size, file_offset,
                                mapping->start - region.bias};
    resolver_emit(resolver, moment, thread,
                  (struct event){.kind = EVENT_MAPPING, .mapping = described});
}

/* Returns a thread that is alive, or 0. The main thread may have ended before the others. */
static int32_t read_threads(struct live_process *process)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(process->pid, &tids);
    int32_t alive = 0;
    vector_for_each (tid, &tids.ids) {
        struct task_status status;
        if (!procfs_read_status(*tid, &status))
            continue;
        process->parent_pid = status.parent_pid;
        struct live_thread *thread = process_set_thread(process, *tid, status.name);
        if (status.is_zombie)
            process_end_thread(process, thread, 0);
        else if (!alive)
            alive = *tid;
    }
    return alive;
}

static void read_from_proc(struct resolver *resolver, struct live_process *process, uint64_t time)
{
    process->out_of_date = false;
    struct moment moment = {time, process->pid, read_threads(process), CPU_UNKNOWN};
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!moment.tid || !procfs_read_mappings(moment.pid, moment.tid, &list))
        return;
    thread_id thread =
        process_thread_row(process, process_find_thread(process, moment.tid), resolver->profile);
    vector_for_each (mapping, &list.mappings)
        add_region(resolver, process, &moment, thread, mapping,
                   open_mapping(resolver, mapping, time));
    resolver_announce(resolver, process);
}

struct live_process *resolver_process(struct resolver *resolver, int32_t pid, uint64_t time)
{
    struct live_process *process = tasks_find(&resolver->tasks, pid);
    if (!process) {
        process = tasks_add(&resolver->tasks, pid, NULL);
        process->out_of_date = true;
    }
    if (process->out_of_date && may_ask_procfs(resolver))
        read_from_proc(resolver, process, time);
    return process;
}

struct live_thread *resolver_thread(const struct resolver *resolver, struct live_process *process,
                                    int32_t tid)
{
    struct live_thread *thread = process_find_thread(process, tid);
    if (thread)
        return thread;
    if (process->pid == 0)
        return process_set_thread(process, tid, "swapper");
    struct task_status status;
    if (may_ask_procfs(resolver) && procfs_read_status(tid, &status))
        return process_set_thread(process, tid, status.name);
    return process_set_thread(process, tid, process->name[0] ? process->name : "[unknown]");
}

thread_id resolver_known_thread(struct resolver *resolver, const struct moment *moment)
{
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    return process_thread_row(process, resolver_thread(resolver, process, moment->tid),
                              resolver->profile);
}

void resolver_adopt(struct resolver *resolver, int32_t pid, uint64_t time)
{
    const struct live_process *process = resolver_process(resolver, pid, time);
    if (resolver->options.requests_names_early)
        jit_table_request_names(&resolver->generated, process, time);
}

void resolver_adopt_anew(struct resolver *resolver, int32_t pid, uint64_t time)
{
    jit_table_forget(&resolver->generated, pid);
    tasks_add(&resolver->tasks, pid, NULL)->out_of_date = true;
    resolver_adopt(resolver, pid, time);
}

void resolver_expect_exec(struct resolver *resolver, int32_t pid, int32_t parent_pid)
{
    struct live_process *process = tasks_add(&resolver->tasks, pid, NULL);
    process->parent_pid = parent_pid;
    process_set_thread(process, pid, "stackwell");
    resolver_announce(resolver, process);
}

void resolver_prepare(struct resolver *resolver, const struct memory_mapping *mapping,
                      uint64_t time)
{
    open_mapping(resolver, mapping, time);
}

void resolver_fork(struct resolver *resolver, const struct moment *child, const struct fork *fork)
{
    /* The parent is 0 when it is outside our PID namespace. */
    struct live_process *parent =
        fork->parent_pid > 0 ? resolver_process(resolver, fork->parent_pid, child->time) : NULL;
    struct live_process *process = parent;
    if (parent && child->pid != fork->parent_pid)
        process = tasks_add(&resolver->tasks, child->pid, parent);
    if (parent)
        process_set_thread(process, child->tid,
                           resolver_thread(resolver, parent, fork->parent_tid)->name);
    if (process != parent) {
        jit_table_fork(&resolver->generated, process, child->time);
        resolver_announce(resolver, process);
        announce_code(resolver, process->pid, child->time);
    }
    resolver_emit(resolver, child, resolver_known_thread(resolver, child),
                  (struct event){.kind = EVENT_FORK, .fork = *fork});
}

void resolver_introduce(struct resolver *resolver, const struct moment *task,
                        const struct fork *fork)
{
    if (task->pid != fork->parent_pid)
        resolver_process(resolver, task->pid, task->time)->parent_pid = fork->parent_pid;
    resolver_emit(resolver, task, resolver_known_thread(resolver, task),
                  (struct event){.kind = EVENT_FORK, .fork = *fork});
}

void resolver_rename(struct resolver *resolver, const struct moment *moment, const char *name,
                     bool is_exec)
{
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    if (is_exec) {
        process_clear_for_exec(process);
        jit_table_forget(&resolver->generated, process->pid);
        resolver_announce(resolver, process);
    }
    process_set_thread(process, moment->tid, name);
    resolver_emit(resolver, moment, resolver_known_thread(resolver, moment),
                  (struct event){.kind = is_exec ? EVENT_EXEC : EVENT_RENAME});
}

void resolver_exit(struct resolver *resolver, const struct moment *moment,
                   const struct fork *parent)
{
    if (resolver->options.recorded)
        resolver_known_thread(resolver,
                              moment); /* the exit may be all that a recording has of a task */
    struct live_process *process = tasks_find(&resolver->tasks, moment->pid);
    struct live_thread *thread = process ? process_find_thread(process, moment->tid) : NULL;
    if (!thread)
        return;
    resolver_emit(resolver, moment, process_thread_row(process, thread, resolver->profile),
                  (struct event){.kind = EVENT_EXIT, .fork = *parent});
    end_thread(resolver, process, thread, moment->time);
}

void resolver_map(struct resolver *resolver, const struct moment *moment,
                  const struct memory_mapping *mapping)
{
    thread_id thread = resolver_known_thread(resolver, moment);
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    add_region(resolver, process, moment, thread, mapping,
               open_mapping(resolver, mapping, moment->time));
}

void resolver_map_file(struct resolver *resolver, const struct moment *moment,
                       const struct memory_mapping *mapping, struct mapped_file file)
{
    thread_id thread = resolver_known_thread(resolver, moment);
    struct region region = images_map_file(&resolver->images, mapping, file);
    region.image->last_in_use = moment->time;
    add_region(resolver, resolver_process(resolver, moment->pid, moment->time), moment, thread,
               mapping, region);
}

void resolver_unmap(struct resolver *resolver, int32_t pid, uint64_t start, uint64_t end)
{
    struct live_process *process = tasks_find(&resolver->tasks, pid);
    if (process)
        address_space_unmap(&process->space, start, end);
}

const struct address_space *resolver_address_space(const struct resolver *resolver, int32_t pid)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    return process ? &process->space : NULL;
}

const struct binary *resolver_binary_at(const struct resolver *resolver, int32_t pid,
                                        uint64_t address, uint64_t *bias)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    const struct region *region = process ? address_space_find(&process->space, address) : NULL;
    *bias = region ? region->bias : 0;
    return region ? region->image->file.binary : NULL;
}

bool resolver_holds_plain_file(const struct resolver *resolver, int32_t pid, uint64_t size)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    if (!process || jit_table_find(&resolver->generated, pid))
        return false;
    bool is_held = false;
    address_space_for_each (region, &process->space) {
        const struct binary *binary = region->image->file.binary;
        if (!binary || (uint64_t)binary->status.st_size != size)
            continue;
        if (!binary->build_id[0] || region->image->interpreter)
            return false;
        is_held = true;
    }
    return is_held;
}

void resolver_list_mapping(struct resolver *resolver, const struct moment *moment,
                           enum event_kind kind, const struct memory_mapping *mapping)
{
    struct profile *profile = resolver->profile;
    thread_id thread = moment->pid > 0
                           ? resolver_known_thread(resolver, moment)
                           : profile_add_thread(profile, &(struct thread){.tid = moment->tid});
    struct mapping listed = {.module =
                                 profile_add_module(profile, mapping->path, mapping->build_id),
                             .start = mapping->start,
                             .size = mapping->size,
                             .file_offset = mapping->file_offset};
    resolver_emit(resolver, moment, thread, (struct event){.kind = kind, .mapping = listed});
}

void resolver_kernel_symbol(struct resolver *resolver, uint64_t start, uint64_t size,
                            const char *name, const char *module)
{
    resolver->kernel.generation++;
    symbolizer_add_kernel_symbol(resolver->symbolizer, start, size, name, module);
}

bool resolver_knows(const struct resolver *resolver, int32_t pid)
{
    return tasks_find(&resolver->tasks, pid);
}

bool resolver_is_running(const struct resolver *resolver, int32_t pid)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    return process && process->running_threads;
}

const char *resolver_thread_name(struct resolver *resolver, const struct moment *moment)
{
    return resolver_thread(resolver, resolver_process(resolver, moment->pid, moment->time),
                           moment->tid)
        ->name;
}

void resolver_list_processes(const struct resolver *resolver, struct id_list *pids)
{
    map_for_each (entry, &resolver->tasks.processes) {
        const struct live_process *process = entry->value.pointer;
        if (process->running_threads)
            vector_push(&pids->ids, process->pid);
    }
}

void resolver_visit_mappings(const struct resolver *resolver,
                             void (*visit)(void *context, int32_t pid,
                                           const struct mapping *mapping),
                             void *context)
{
    map_for_each (entry, &resolver->tasks.processes) {
        const struct live_process *process = entry->value.pointer;
        address_space_for_each (region, &process->space) {
            const struct image *image = region->image;
            struct mapping mapping = {.module = image->module,
                                      .start = region->start,
                                      .size = region->end - region->start,
                                      .module_address = region->start - region->bias};
            if (image->file.binary)
                mapping.file_offset = binary_offset_of(image->file.binary, mapping.module_address);
            else if (image->kind != CODE_JIT)
                mapping.file_offset = mapping.module_address;
            visit(context, process->pid, &mapping);
        }
    }
}

stack_id resolver_running_stack(const struct resolver *resolver, int32_t pid, int32_t tid)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    const struct live_thread *thread = process ? process_find_thread(process, tid) : NULL;
    return thread ? thread->running_stack : 0;
}

void resolver_distrust_tasks(struct resolver *resolver)
{
    resolver->next_task_check = 0;
    map_for_each (entry, &resolver->tasks.processes)
        ((struct live_process *)entry->value.pointer)->out_of_date = true;
}

thread_id resolver_thread_row(struct resolver *resolver, const struct moment *moment,
                              const char *name)
{
    process_set_thread(resolver_process(resolver, moment->pid, moment->time), moment->tid, name);
    return resolver_known_thread(resolver, moment);
}

void resolver_end_vanished_threads(struct resolver *resolver, struct live_process *process,
                                   uint64_t time)
{
    map_for_each (entry, &process->threads) {
        struct live_thread *thread = entry->value.pointer;
        if (!thread->ended_at && !procfs_has_thread(process->pid, thread->tid))
            end_thread(resolver, process, thread, time);
    }
}
