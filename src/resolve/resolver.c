#include "resolve/resolver.h"

#include "base/system.h"
#include "profile/gap.h"
#include "profile/renewal.h"
#include "resolve/images.h"
#include "resolve/stack_builder.h"
#include "runtimes/python/versions.h"

#define SWEEP_INTERVAL SECOND
/* Some ends go unreported, such as that of a task that has left a cgroup. */
#define ROLL_CALL_INTERVAL (20 * SECOND)
/* A task still runs in the kernel for a while after its exit is reported. */
#define TASK_GRACE SECOND
/* An open file keeps its file system busy, but a program that has just run may well run again. */
#define IMAGE_GRACE (5 * SECOND)

struct resolver {
    struct profile *profile;
    struct sink *sink;
    struct resolver_options options;
    struct tasks tasks;
    struct images images;
    struct python_codes codes;
    struct generated_code generated;
    struct namer *namer;
    struct stack_builder builder;
    struct root *own_root;
    uint64_t latest_time, latest_sweep, next_roll_call;
    uint64_t code_generation;
    bool failed;
    struct error error;
};

struct resolver *resolver_new(struct profile *profile, struct sink *sink,
                              const struct resolver_options *options)
{
    struct resolver *resolver = allocate(1, sizeof *resolver);
    resolver->profile = profile;
    resolver->sink = sink;
    resolver->options = *options;
    resolver->namer = namer_new(profile, options->recorded);
    resolver->own_root = root_of_folder("/");
    images_init(&resolver->images, profile);
    resolver->generated = (struct generated_code){
        .profile = profile,
        .settings = {options->jit_archive, options->preparation, options->wall_offset},
        .walks_python = options->listener,
        .names_promptly = options->names_promptly};
    resolver->builder = (struct stack_builder){.profile = profile,
                                               .namer = resolver->namer,
                                               .codes = &resolver->codes,
                                               .generated = &resolver->generated,
                                               .expects_python = options->listener,
                                               .kernel_is_hidden = options->kernel_is_hidden};
    unwinder_init(&resolver->builder.unwinder, options->architecture);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    generated_code_free(&resolver->generated);
    stack_builder_free(&resolver->builder);
    namer_free(resolver->namer);
    python_codes_free(&resolver->codes);
    tasks_free(&resolver->tasks);
    images_free(&resolver->images);
    root_release(resolver->own_root);
    free(resolver);
}

static bool may_ask_procfs(const struct resolver *resolver)
{
    return !resolver->options.recorded;
}

/* Records from different CPUs can be a few instructions out of order. */
void resolver_pass_on(struct resolver *resolver, struct event *event)
{
    event->time = resolver->latest_time = max_u64(resolver->latest_time, event->time);
    if (!resolver->failed)
        resolver->failed = !resolver->sink->accept(resolver->sink, event, &resolver->error);
}

static void emit(struct resolver *resolver, const struct moment *moment, thread_id thread,
                 struct event event)
{
    event.time = moment->time;
    event.cpu = moment->cpu;
    event.thread = thread;
    resolver_pass_on(resolver, &event);
}

static struct known_interpreter interpreter_of(const struct resolver *resolver,
                                               const struct live_process *process)
{
    const struct region *region = process ? &process->interpreter : NULL;
    if (!region || !region->image)
        return (struct known_interpreter){0};
    const struct python_interpreter *python = region->image->python;
    return (struct known_interpreter){{python->runtime + region->bias, python->layout},
                                      python->runtime_size,
                                      resolver->code_generation};
}

static void announce(const struct resolver *resolver, const struct live_process *process)
{
    struct process_listener *listener = resolver->options.listener;
    if (!listener)
        return;
    struct python_process python = interpreter_of(resolver, process).process;
    listener->update(listener, process->pid, python.runtime ? &python : NULL);
}

static void end_thread(const struct resolver *resolver, struct live_process *process,
                       struct live_thread *thread, uint64_t time)
{
    process_end_thread(process, thread, time);
    struct process_listener *listener = resolver->options.listener;
    if (!process->running_threads && listener)
        listener->remove(listener, process->pid);
}

/* The first one mapped is the one in use: a program's own copy hides that of a library. */
static void notice_interpreter(struct resolver *resolver, struct live_process *process,
                               const struct region *region)
{
    const struct image *image = region->image;
    if (!image->python->has_layout) {
        AUTO_FREE char *note = format_string(
            "%s has only native frames: Python frames need CPython " PYTHON_VERSIONS_TEXT ".",
            resolver->profile->modules.items[image->module].name);
        profile_add_property(resolver->profile, PROPERTY_NOTE, note);
    } else if (!resolver->options.listener) {
        profile_add_property(resolver->profile, PROPERTY_NOTE, resolver->options.no_python_note);
    } else if (!image->python->supported) {
        profile_add_property(resolver->profile, PROPERTY_NOTE,
                             "Python frames are missing: a 32-bit interpreter needs a 32-bit "
                             "Stackwell, and a 64-bit one a 64-bit Stackwell.");
    } else if (!process->interpreter.image || process->interpreter.image == image) {
        process->interpreter = *region;
        announce(resolver, process);
    }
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
    generated_code_notice(&resolver->generated, process, path, moment->time);
    const struct region *known = address_space_find(&process->space, region.start);
    if (known && known->image == region.image && known->bias == region.bias &&
        known->end >= region.end)
        return;
    address_space_map(&process->space, &region);
    if (region.image->python)
        notice_interpreter(resolver, process, &region);
    struct mapping described = {region.image->module, mapping->start, mapping->size,
                                mapping->file_offset, mapping->start - region.bias};
    emit(resolver, moment, thread, (struct event){.kind = EVENT_MAPPING, .mapping = described});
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
    announce(resolver, process);
}

static struct live_process *process_of(struct resolver *resolver, int32_t pid, uint64_t time)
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

static struct live_thread *thread_of(const struct resolver *resolver, struct live_process *process,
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

static thread_id row_of(struct resolver *resolver, const struct moment *moment)
{
    struct live_process *process = process_of(resolver, moment->pid, moment->time);
    return process_thread_row(process, thread_of(resolver, process, moment->tid),
                              resolver->profile);
}

void resolver_adopt(struct resolver *resolver, int32_t pid, uint64_t time)
{
    const struct live_process *process = process_of(resolver, pid, time);
    if (resolver->options.greets_runtimes)
        generated_code_greet(&resolver->generated, process, time);
}

void resolver_expect_exec(struct resolver *resolver, int32_t pid, int32_t parent_pid)
{
    struct live_process *process = tasks_add(&resolver->tasks, pid, NULL);
    process->parent_pid = parent_pid;
    process_set_thread(process, pid, "stackwell");
    announce(resolver, process);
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
        fork->parent_pid > 0 ? process_of(resolver, fork->parent_pid, child->time) : NULL;
    struct live_process *process = parent;
    if (parent && child->pid != fork->parent_pid)
        process = tasks_add(&resolver->tasks, child->pid, parent);
    if (parent)
        process_set_thread(process, child->tid,
                           thread_of(resolver, parent, fork->parent_tid)->name);
    if (process != parent) {
        generated_code_fork(&resolver->generated, process, child->time);
        announce(resolver, process);
    }
    emit(resolver, child, row_of(resolver, child),
         (struct event){.kind = EVENT_FORK, .fork = *fork});
}

void resolver_introduce(struct resolver *resolver, const struct moment *task,
                        const struct fork *fork)
{
    if (task->pid != fork->parent_pid)
        process_of(resolver, task->pid, task->time)->parent_pid = fork->parent_pid;
    emit(resolver, task, row_of(resolver, task), (struct event){.kind = EVENT_FORK, .fork = *fork});
}

void resolver_rename(struct resolver *resolver, const struct moment *moment, const char *name,
                     bool is_exec)
{
    struct live_process *process = process_of(resolver, moment->pid, moment->time);
    if (is_exec) {
        process_clear_for_exec(process);
        generated_code_forget(&resolver->generated, process->pid);
        announce(resolver, process);
    }
    process_set_thread(process, moment->tid, name);
    emit(resolver, moment, row_of(resolver, moment),
         (struct event){.kind = is_exec ? EVENT_EXEC : EVENT_RENAME});
}

void resolver_exit(struct resolver *resolver, const struct moment *moment,
                   const struct fork *parent)
{
    if (resolver->options.recorded)
        row_of(resolver, moment); /* the exit may be all that a recording has of a task */
    struct live_process *process = tasks_find(&resolver->tasks, moment->pid);
    struct live_thread *thread = process ? process_find_thread(process, moment->tid) : NULL;
    if (!thread)
        return;
    emit(resolver, moment, process_thread_row(process, thread, resolver->profile),
         (struct event){.kind = EVENT_EXIT, .fork = *parent});
    end_thread(resolver, process, thread, moment->time);
}

void resolver_map(struct resolver *resolver, const struct moment *moment,
                  const struct memory_mapping *mapping)
{
    thread_id thread = row_of(resolver, moment);
    struct live_process *process = process_of(resolver, moment->pid, moment->time);
    add_region(resolver, process, moment, thread, mapping,
               open_mapping(resolver, mapping, moment->time));
}

void resolver_map_file(struct resolver *resolver, const struct moment *moment,
                       const struct memory_mapping *mapping, struct mapped_file file)
{
    thread_id thread = row_of(resolver, moment);
    struct region region = images_map_file(&resolver->images, mapping, file);
    region.image->last_in_use = moment->time;
    add_region(resolver, process_of(resolver, moment->pid, moment->time), moment, thread, mapping,
               region);
}

void resolver_list_mapping(struct resolver *resolver, const struct moment *moment,
                           enum event_kind kind, const struct memory_mapping *mapping)
{
    struct profile *profile = resolver->profile;
    thread_id thread = moment->pid > 0
                           ? row_of(resolver, moment)
                           : profile_add_thread(profile, &(struct thread){.tid = moment->tid});
    struct mapping listed = {.module =
                                 profile_add_module(profile, mapping->path, mapping->build_id),
                             .start = mapping->start,
                             .size = mapping->size,
                             .file_offset = mapping->file_offset};
    emit(resolver, moment, thread, (struct event){.kind = kind, .mapping = listed});
}

void resolver_kernel_symbol(struct resolver *resolver, uint64_t start, uint64_t size,
                            const char *name, const char *module)
{
    namer_add_kernel_symbol(resolver->namer, start, size, name, module);
}

void resolver_python_code(struct resolver *resolver, struct cursor record)
{
    const struct live_process *process =
        tasks_find(&resolver->tasks, python_code_record_pid(record));
    const struct image *image = process ? process->interpreter.image : NULL;
    python_codes_add(&resolver->codes, record, image ? &image->python->layout : NULL);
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
    return thread_of(resolver, process_of(resolver, moment->pid, moment->time), moment->tid)->name;
}

void resolver_list_processes(const struct resolver *resolver, struct id_list *pids)
{
    map_for_each (entry, &resolver->tasks.processes) {
        const struct live_process *process = entry->value.pointer;
        if (process->running_threads)
            vector_push(&pids->ids, process->pid);
    }
}

struct known_interpreter resolver_interpreter(const struct resolver *resolver, int32_t pid)
{
    return interpreter_of(resolver, tasks_find(&resolver->tasks, pid));
}

stack_id resolver_running_stack(const struct resolver *resolver, int32_t pid, int32_t tid)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    const struct live_thread *thread = process ? process_find_thread(process, tid) : NULL;
    return thread ? thread->running_stack : 0;
}

stack_id resolver_stack(struct resolver *resolver, const struct capture *capture)
{
    if ((capture->flags & CAPTURE_HAS_USER) && (capture->flags & CAPTURE_FOREIGN_ABI))
        profile_add_property(resolver->profile, PROPERTY_NOTE,
                             "The stacks of 32-bit programs are not unwound.");
    const struct moment *moment = &capture->moment;
    return stack_builder_build(&resolver->builder, process_of(resolver, moment->pid, moment->time),
                               capture);
}

stack_id resolver_gap(struct resolver *resolver, enum gap gap)
{
    return profile_add_stack(resolver->profile, 0, profile_add_gap(resolver->profile, gap));
}

void resolver_sample(struct resolver *resolver, const struct moment *moment,
                     const struct sample *sample)
{
    struct live_process *process = process_of(resolver, moment->pid, moment->time);
    struct live_thread *thread = thread_of(resolver, process, moment->tid);
    if (sample->state == STATE_RUNNING)
        thread->running_stack = sample->stack;
    emit(resolver, moment, process_thread_row(process, thread, resolver->profile),
         (struct event){.kind = EVENT_SAMPLE, .sample = *sample});
}

void resolver_loss(struct resolver *resolver, const struct moment *moment, const struct loss *loss)
{
    emit(resolver, moment, 0, (struct event){.kind = EVENT_LOSS, .loss = *loss});
}

void resolver_distrust_tasks(struct resolver *resolver)
{
    resolver->next_roll_call = 0;
    map_for_each (entry, &resolver->tasks.processes)
        ((struct live_process *)entry->value.pointer)->out_of_date = true;
}

frame_id resolver_function_frame(struct resolver *resolver, int32_t pid, uint64_t address)
{
    struct profile *profile = resolver->profile;
    const struct region *region =
        address_space_find(&process_of(resolver, pid, resolver->latest_time)->space, address);
    struct frame frame = {.module = region ? region->image->module
                                           : profile_add_module(profile, UNKNOWN_MODULE_NAME, NULL),
                          .address = address - (region ? region->bias : 0)};
    size_t known = profile->frames.count;
    frame_id id = profile_add_frame(profile, &frame);
    if (id >= known && region && region->image->file.binary) {
        struct image *image = region->image;
        image_prepare_for_unwinding(image);
        namer_ask_function(
            resolver->namer, id, image->file.binary,
            image->table ? unwind_table_site(image->table, frame.address, false)->function_start
                         : 0);
    } else if (id >= known) {
        function_id function = profile_add_unnamed_function(profile, frame.kind, frame.module,
                                                            frame.address, ROLE_ORDINARY);
        profile_name_frame(profile, id, &(struct location){.function = function}, 1);
    }
    return id;
}

thread_id resolver_thread_row(struct resolver *resolver, const struct moment *moment,
                              const char *name)
{
    process_set_thread(process_of(resolver, moment->pid, moment->time), moment->tid, name);
    return row_of(resolver, moment);
}

static void end_vanished_threads(struct resolver *resolver, struct live_process *process,
                                 uint64_t time)
{
    map_for_each (entry, &process->threads) {
        struct live_thread *thread = entry->value.pointer;
        if (!thread->ended_at && !procfs_has_thread(process->pid, thread->tid))
            end_thread(resolver, process, thread, time);
    }
}

static void forget_binary(void *namer, struct binary *binary)
{
    namer_forget(namer, binary);
}

static void sweep(struct resolver *resolver, uint64_t time)
{
    tasks_forget_ended(&resolver->tasks, time - min_u64(time, TASK_GRACE));
    map_for_each (entry, &resolver->tasks.processes) {
        struct live_process *process = entry->value.pointer;
        if (time >= resolver->next_roll_call && may_ask_procfs(resolver))
            end_vanished_threads(resolver, process, time);
        vector_for_each (region, &process->space.regions)
            region->image->last_in_use = time;
        if (process->interpreter.image)
            process->interpreter.image->last_in_use = time;
    }
    generated_code_sweep(&resolver->generated, &resolver->tasks, time);
    if (time >= resolver->next_roll_call)
        resolver->next_roll_call = time + ROLL_CALL_INTERVAL;
    images_close_unused(&resolver->images, time - min_u64(time, IMAGE_GRACE), forget_binary,
                        resolver->namer);
    if (python_codes_expire(&resolver->codes)) {
        resolver->code_generation++;
        resolver->options.listener->forget_codes(resolver->options.listener);
    }
    resolver->latest_sweep = time;
}

void resolver_renew(struct resolver *resolver)
{
    namer_drop_frames(resolver->namer);
    CLEANUP(profile_free_indirect) struct profile *old = profile_renew(resolver->profile);
    tasks_forget_rows(&resolver->tasks);
    images_renew(&resolver->images, old);
    python_codes_forget_frames(&resolver->codes);
    generated_code_forget_ids(&resolver->generated);
    stack_builder_forget_ids(&resolver->builder);
}

bool resolver_maintain(struct resolver *resolver, uint64_t time, struct error *error)
{
    if (time >= resolver->latest_sweep + SWEEP_INTERVAL)
        sweep(resolver, time);
    namer_exchange(resolver->namer, 0);
    if (resolver->failed)
        *error = resolver->error;
    return !resolver->failed;
}

bool resolver_await_names(struct resolver *resolver, uint64_t patience)
{
    generated_code_sweep(&resolver->generated, &resolver->tasks, resolver->latest_time);
    return namer_exchange(resolver->namer, patience);
}
