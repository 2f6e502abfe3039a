#include "resolve/resolver_state.h"

#include "base/system.h"
#include "profile/gap.h"

#define SWEEP_INTERVAL SECOND
/* Some ends go unreported, such as that of a task that has left a cgroup. */
#define TASK_CHECK_INTERVAL (20 * SECOND)
/* A task still runs in the kernel for a while after its exit is reported. */
#define TASK_GRACE SECOND
/* An open file keeps its file system busy, but a program that has just run may well run again. */
#define IMAGE_GRACE (RESOLVER_HOLDING_TIME + SECOND)

struct resolver *resolver_new(struct profile *profile, struct sink *sink,
                              const struct resolver_options *options)
{
    struct resolver *resolver = allocate(1, sizeof *resolver);
    resolver->profile = profile;
    resolver->sink = sink;
    resolver->options = *options;
    resolver->symbolizer =
        symbolizer_new(profile, options->recorded, options->walks_interpreters, options->detail);
    resolver->naming = (struct naming_queue){resolver->symbolizer, .next = sink};
    resolver->own_root = root_of_folder("/");
    resolver->images.profile = profile;
    resolver->hot_code.user = options->code_user;
    resolver->kernel =
        (struct kernel_frames){.profile = profile, .symbolizer = resolver->symbolizer};
    resolver->generated = (struct jit_table){.profile = profile,
                                             .archive = options->jit_archive,
                                             .preparation = options->preparation,
                                             .wall_offset = options->wall_offset,
                                             .walks_interpreters = options->walks_interpreters,
                                             .names_promptly = options->names_promptly,
                                             .may_wait = options->requests_names_early};
    resolver->builder.resolver = resolver;
    unwinder_set_architecture(&resolver->builder.unwinder, options->architecture);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    jit_table_free(&resolver->generated);
    unwinder_free(&resolver->builder.unwinder);
    vector_free(&resolver->builder.interpreted);
    vector_free(&resolver->builder.frames);
    vector_free(&resolver->builder.previous);
    symbolizer_free(resolver->symbolizer);
    for (size_t i = 0; runtimes[i]; i++) {
        if (resolver->interpreter_states[i])
            runtimes[i]->interpreter->free_state(resolver->interpreter_states[i]);
        free(resolver->interpreter_states[i]);
    }
    naming_queue_free(&resolver->naming);
    hot_code_free(&resolver->hot_code);
    tasks_free(&resolver->tasks);
    images_free(&resolver->images);
    root_release(resolver->own_root);
    vector_free(&resolver->listeners);
    free(resolver);
}

void resolver_add_listener(struct resolver *resolver, struct process_listener *listener)
{
    vector_push(&resolver->listeners, listener);
}

void resolver_settle(struct resolver *resolver)
{
    if (!resolver->failed)
        resolver->failed = !naming_queue_flush(&resolver->naming, &resolver->error);
}

/* Records from different CPUs can be a few instructions out of order. */
void resolver_pass_on(struct resolver *resolver, struct event *event)
{
    event->time = resolver->latest_time = max_u64(resolver->latest_time, event->time);
    if (resolver->failed)
        return;
    resolver->failed = resolver->options.recorded
                           ? !naming_queue_add(&resolver->naming, event, &resolver->error)
                           : !resolver->sink->accept(resolver->sink, event, &resolver->error);
    if (resolver->hot_code.awaited_size &&
        hot_code_take_need_for_answers(&resolver->hot_code, resolver->profile))
        resolver_settle(resolver);
}

void resolver_emit(struct resolver *resolver, const struct moment *moment, thread_id thread,
                   struct event event)
{
    event.time = moment->time;
    event.cpu = moment->cpu;
    event.thread = thread;
    resolver_pass_on(resolver, &event);
}

bool resolver_may_lack_mapping(const struct resolver *resolver)
{
    return resolver->builder.lacks_mapping;
}

stack_id resolver_in_kernel(struct resolver *resolver, stack_id stack)
{
    return profile_add_stack(resolver->profile, stack, kernel_frames_whole(&resolver->kernel));
}

stack_id resolver_gap(struct resolver *resolver, enum gap gap)
{
    return profile_add_stack(resolver->profile, 0, profile_add_gap(resolver->profile, gap));
}

static stack_id without_whole_kernel(const struct profile *profile, stack_id stack)
{
    const struct stack *node = &profile->stacks.items[stack];
    return function_of_frame(profile, node->frame)->synthetic == SYNTHETIC_KERNEL ? node->caller
                                                                                  : stack;
}

void resolver_sample(struct resolver *resolver, const struct moment *moment,
                     const struct sample *sample)
{
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    struct live_thread *thread = resolver_thread(resolver, process, moment->tid);
    if (sample->state == STATE_RUNNING)
        thread->running_stack = without_whole_kernel(resolver->profile, sample->stack);
    thread_names_update(resolver, process, thread, moment->time);
    label_set_id labels =
        process->interpreter.image ? interpreters_label(resolver, sample->stack) : 0;
    thread_id row = process_thread_row(process, thread, resolver->profile);
    resolver_pass_on(resolver, &(struct event){EVENT_SAMPLE, row, moment->cpu, labels, moment->time,
                                               .sample = *sample});
}

static thread_id row_of_any_thread(struct resolver *resolver, int32_t pid, uint64_t time)
{
    struct profile *profile = resolver->profile;
    struct live_process *process = resolver_process(resolver, pid, time);
    struct live_thread *first = process_find_thread(process, pid);
    if (first && !process->has_had_threads)
        return process_thread_row(process, first, profile);
    return profile_add_thread(profile,
                              &(struct thread){process_row(process, profile), -1, process->name});
}

struct event resolver_unsampled_event(struct resolver *resolver, int32_t pid, uint64_t time,
                                      const struct unsampled *unsampled)
{
    struct sample sample = {.type = unsampled->type,
                            .stack = resolver_gap(resolver, unsampled->reason),
                            .weight = unsampled->weight};
    if (unsampled->in_kernel)
        sample.stack = resolver_in_kernel(resolver, sample.stack);
    return (struct event){.kind = EVENT_SAMPLE,
                          .thread = pid > 0 ? row_of_any_thread(resolver, pid, time) : 0,
                          .cpu = CPU_UNKNOWN,
                          .time = time,
                          .sample = sample};
}

void resolver_unsampled(struct resolver *resolver, int32_t pid, uint64_t time,
                        const struct unsampled *unsampled)
{
    if (!unsampled->weight)
        return;
    struct event event = resolver_unsampled_event(resolver, pid, time, unsampled);
    resolver_pass_on(resolver, &event);
}

void resolver_loss(struct resolver *resolver, const struct moment *moment, const struct loss *loss)
{
    resolver_emit(resolver, moment, 0, (struct event){.kind = EVENT_LOSS, .loss = *loss});
}

frame_id resolver_function_frame(struct resolver *resolver, int32_t pid, uint64_t address)
{
    const struct region *region =
        address_space_find(&resolver_process(resolver, pid, resolver->latest_time)->space, address);
    struct native_frame native = {.image = region ? region->image : NULL,
                                  .address = address - (region ? region->bias : 0)};
    if (region)
        image_prepare_for_unwinding(region->image);
    if (region && region->image->table)
        native.function_start =
            unwind_table_site(region->image->table, native.address, false)->function_start;
    return symbolizer_add_frame(resolver->symbolizer, &native, true);
}

frame_id resolver_call_site_frame(struct resolver *resolver, int32_t pid, uint64_t address,
                                  frame_id caller, bool is_in_callee)
{
    const struct region *region =
        address_space_find(&resolver_process(resolver, pid, resolver->latest_time)->space, address);
    if (!region || region->image->module != resolver->profile->frames.items[caller].module)
        return caller;
    struct native_frame native = {.image = region->image, .address = address - 1 - region->bias};
    return symbolizer_add_call_site(resolver->symbolizer, &native, caller, is_in_callee);
}

bool resolver_has_generated_code(const struct resolver *resolver)
{
    return resolver->generated.processes.count;
}

static void sweep(struct resolver *resolver, uint64_t time)
{
    tasks_forget_ended(&resolver->tasks, time - min_u64(time, TASK_GRACE));
    map_for_each (entry, &resolver->tasks.processes) {
        struct live_process *process = entry->value.pointer;
        if (time >= resolver->next_task_check && may_ask_procfs(resolver))
            resolver_end_vanished_threads(resolver, process, time);
        address_space_for_each (region, &process->space)
            region->image->last_in_use = time;
        if (process->interpreter.image)
            process->interpreter.image->last_in_use = time;
        if (process->unwalked_interpreter.image)
            process->unwalked_interpreter.image->last_in_use = time;
    }
    jit_table_sweep(&resolver->generated, &resolver->tasks, time);
    if (time >= resolver->next_task_check)
        resolver->next_task_check = time + TASK_CHECK_INTERVAL;
    size_t image_count = resolver->images.all.count;
    images_close_unused(&resolver->images, time - min_u64(time, IMAGE_GRACE), resolver->symbolizer);
    /* A question keeps its file open. */
    if (resolver->options.recorded && resolver->images.all.count < image_count)
        resolver_settle(resolver);
    interpreters_expire(resolver);
    resolver->latest_sweep = time;
    /* In a file, time can leap at every record. */
    if (resolver->options.recorded)
        resolver->records_until_sweep =
            resolver->tasks.processes.count / 16 + tasks_count_regions(&resolver->tasks) / 4096;
}

void resolver_hurry_names(struct resolver *resolver)
{
    jit_table_hurry(&resolver->generated);
}

struct renewal resolver_renew(struct resolver *resolver)
{
    symbolizer_drop_frames(resolver->symbolizer);
    struct renewal renewal = profile_renew(resolver->profile);
    tasks_renew(&resolver->tasks, &renewal);
    images_renew(&resolver->images, renewal.old);
    for (size_t i = 0; runtimes[i]; i++)
        if (resolver->interpreter_states[i])
            runtimes[i]->interpreter->forget_ids(resolver->interpreter_states[i]);
    jit_table_forget_ids(&resolver->generated);
    resolver->kernel.module = 0;
    resolver->builder.previous.count = 0;
    resolver->builder.holding_stack = resolver->gil_held = 0;
    return renewal;
}

bool resolver_maintain(struct resolver *resolver, uint64_t time, struct error *error)
{
    if (resolver->options.recorded && !tasks_check_size(&resolver->tasks, error))
        return false;
    if (resolver->records_until_sweep)
        resolver->records_until_sweep--;
    else if (time >= resolver->latest_sweep + SWEEP_INTERVAL)
        sweep(resolver, time);
    if (may_ask_procfs(resolver)) {
        kernel_frames_watch_modules(&resolver->kernel, time);
        symbolizer_exchange(resolver->symbolizer, 0);
    }
    if (resolver->failed)
        *error = resolver->error;
    return !resolver->failed;
}

void resolver_begin_names(struct resolver *resolver)
{
    symbolizer_send(resolver->symbolizer);
}

bool resolver_await_names(struct resolver *resolver, uint64_t patience)
{
    jit_table_sweep(&resolver->generated, &resolver->tasks, resolver->latest_time);
    return symbolizer_exchange(resolver->symbolizer, patience);
}
