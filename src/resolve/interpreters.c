/* The part of the resolver that follows which interpreter each process runs. */
#include "resolve/resolver_state.h"

#include "profile/labels.h"
#include "profile/wait.h"

static const struct interpreter_row *row_of(const struct region *region)
{
    return region->image->interpreter->runtime->interpreter;
}

static void *state_of(struct resolver *resolver, const struct runtime *runtime)
{
    void **state = &resolver->interpreter_states[runtime_position(runtime)];
    if (!*state)
        *state = allocate(1, runtime->interpreter->state_size);
    return *state;
}

static bool has_started(const struct region *region, const struct live_process *process)
{
    return row_of(region)->has_started(region, process->pid);
}

/* Nothing reports that a library is unloaded. */
static bool is_still_mapped(const struct live_process *process, const struct region *region)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!procfs_read_mappings(process->pid, procfs_live_thread(process->pid), &list))
        return true;
    vector_for_each (mapping, &list.mappings)
        if (mapping->start < region->end && region->start < mapping->start + mapping->size)
            return true;
    return !list.mappings.count;
}

/*
 * The first one mapped is most likely the one in use: a program's own copy hides that of a library.
 * But any program can map a part of such a file.
 */
static bool replaces_interpreter(const struct live_process *process, const struct region *region)
{
    const struct region *known = &process->interpreter;
    if (!known->image)
        return true;
    if (known->image == region->image && known->bias == region->bias)
        return false;
    return (!process->interpreter_has_run && has_started(region, process) &&
            !has_started(known, process)) ||
           (region->start < known->end && known->start < region->end) ||
           !is_still_mapped(process, known);
}

/* Why its frames will be missing, or NULL. The caller frees it. */
static char *explain_missing_frames(const struct resolver *resolver, const struct region *region)
{
    const struct image *image = region->image;
    const struct interpreter_row *row = row_of(region);
    if (!image->interpreter->is_known_version)
        return format_string("%s has only native frames: %s frames need %s.",
                             resolver->profile->modules.items[image->module].name, row->language,
                             row->versions);
    if (!resolver->options.walks_interpreters)
        return copy_string(resolver->options.unwalked_note);
    if (!image->interpreter->can_be_walked)
        return format_string("%s frames are missing: a 32-bit interpreter needs a 32-bit "
                             "Stackwell, and a 64-bit one a 64-bit Stackwell.",
                             row->language);
    return NULL;
}

void interpreters_notice(struct resolver *resolver, struct live_process *process,
                         const struct region *region)
{
    AUTO_FREE char *note = explain_missing_frames(resolver, region);
    if (note)
        profile_add_property(resolver->profile, PROPERTY_NOTE, note);
    if (note && region->image->interpreter->can_be_walked && !process->unwalked_interpreter.image)
        process->unwalked_interpreter = *region;
    if (note || !replaces_interpreter(process, region))
        return;
    process->interpreter_has_run = false;
    process->interpreter = *region;
    resolver_announce(resolver, process);
}

static const struct native_frame *outermost_loop(const struct unwinder *unwinder)
{
    for (size_t i = unwinder->frames.count; i-- > 0;) {
        const struct native_frame *native = &unwinder->frames.items[i];
        const struct interpreter *interpreter = native->image ? native->image->interpreter : NULL;
        if (interpreter && interpreter->can_be_walked && interpreter_is_loop(interpreter, native))
            return native;
    }
    return NULL;
}

void interpreters_confirm(const struct resolver *resolver, struct live_process *process)
{
    const struct region *known = &process->interpreter;
    const struct native_frame *loop = known->image && !process->interpreter_has_run
                                          ? outermost_loop(&resolver->builder.unwinder)
                                          : NULL;
    if (!loop)
        return;
    process->interpreter_has_run = true;
    const struct region *region = address_space_find(&process->space, loop->address + loop->bias);
    if (!region || region->image != loop->image ||
        (loop->image == known->image && loop->bias == known->bias))
        return;
    process->interpreter = *region;
    resolver_announce(resolver, process);
}

struct known_interpreter resolver_interpreter(const struct resolver *resolver, int32_t pid)
{
    const struct live_process *process = tasks_find(&resolver->tasks, pid);
    if (!process || !process->interpreter.image)
        return (struct known_interpreter){0};
    return (struct known_interpreter){process->interpreter.image->interpreter,
                                      process->interpreter.bias, resolver->code_generation};
}

struct known_interpreter interpreters_readable(const struct resolver *resolver,
                                               const struct live_process *process)
{
    const struct region *region =
        process->interpreter.image ? &process->interpreter : &process->unwalked_interpreter;
    return region->image && may_ask_procfs(resolver)
               ? (struct known_interpreter){region->image->interpreter, region->bias, 0}
               : (struct known_interpreter){0};
}

void resolver_runtime_record(struct resolver *resolver, const struct runtime *runtime,
                             struct cursor record)
{
    runtime->interpreter->take_record(state_of(resolver, runtime), record, &resolver->tasks);
}

void interpreters_interleave(struct resolver *resolver, bool reaches_root)
{
    struct stack_builder *builder = &resolver->builder;
    const struct capture *capture = builder->capture;
    const struct region *region = &builder->process->interpreter;
    const struct interpreter *interpreter = region->image->interpreter;
    const struct runtime_section *section = &capture->section;
    /* The sampler may have gone by what it knew of the process before an exec. */
    bool was_walked = section->runtime == interpreter->runtime &&
                      section->state == interpreter->state + region->bias;
    struct interpreted_stack stack = {
        .image = region->image,
        .bias = region->bias,
        .was_walked = was_walked,
        .entries = was_walked ? section->entries : NULL,
        .entry_count = was_walked ? section->entry_count : 0,
        .natives = builder->unwinder.frames.items,
        .native_count = builder->unwinder.frames.count,
        .reaches_root = reaches_root,
        .registers = &capture->registers,
        .memory = &capture->memory,
    };
    row_of(region)->interleave(state_of(resolver, interpreter->runtime), resolver->profile, &stack,
                               &builder->interpreted);
}

void interpreters_expire(struct resolver *resolver)
{
    bool has_expired = false;
    for (size_t i = 0; runtimes[i]; i++)
        if (resolver->interpreter_states[i])
            has_expired |= runtimes[i]->interpreter->expire(resolver->interpreter_states[i]);
    resolver->code_generation += has_expired;
    vector_for_each (listener, &resolver->listeners)
        if (has_expired && (*listener)->forget_codes)
            (*listener)->forget_codes(*listener);
}

/* A thread has no interpreted frame to bear the flag while its program starts or ends. */
static bool holds_gil(const struct resolver *resolver, stack_id stack)
{
    const struct profile *profile = resolver->profile;
    /* While the GIL changes hands, it is locked for a moment and still names its last holder. */
    if (wait_of_sample(profile, stack, STATE_RUNNING) == WAIT_GIL)
        return false;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        if (stack == resolver->builder.holding_stack || frame->flags & FRAME_HOLDS_GIL)
            return true;
        if (code_is_interpreted(frame->kind))
            break;
    }
    return false;
}

label_set_id interpreters_label(struct resolver *resolver, stack_id stack)
{
    if (!holds_gil(resolver, stack))
        return 0;
    if (!resolver->gil_held)
        resolver->gil_held = profile_add_label_set(
            resolver->profile, &(struct sample_label){LABEL_GIL, "held", "", false}, 1);
    return resolver->gil_held;
}
