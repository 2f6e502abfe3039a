/* Makes one stack of a capture: kernel frames, native frames, and interpreted ones among them. */
#include "resolve/resolver_state.h"

#include "disassembly/instructions.h"
#include "profile/collection.h"
#include "profile/gap.h"
#include "runtimes/jit/unwinding.h"
#include "unwind/lost_frame_pointer.h"

enum {
    /* The interpreter's own frames are mostly hidden, so they do not count against the limit. */
    NATIVE_FRAMES_MAX = 8 * CAPTURE_FRAMES_MAX
};

static void add_gap(struct stack_builder *builder, enum gap gap)
{
    frame_id frame = profile_add_gap(builder->resolver->profile, gap);
    if (!builder->frames.count || *vector_last(&builder->frames) != frame)
        vector_push(&builder->frames, frame);
}

static bool find_code(struct code_finder *finder, uint64_t address, struct code_region *found)
{
    struct stack_builder *builder = CONTAINER_OF(finder, struct stack_builder, finder);
    const struct region *region = builder->region;
    if (!region || address < region->start || address >= region->end) {
        region = builder->region = address_space_find(&builder->process->space, address);
        if (region)
            image_prepare_for_unwinding(region->image);
    }
    *found = (struct code_region){0};
    if (builder->capture->doubts_libraries && region && image_can_be_unloaded(region->image))
        return true;
    if (region) {
        struct image *image = region->image;
        *found = (struct code_region){.image = image,
                                      .table = image->table,
                                      .bias = region->bias,
                                      .is_generated = image->kind == CODE_JIT,
                                      .needs_plan = image->runtime,
                                      .has_fixed_plans = image->runtime_state};
    }
    if (builder->jit && !found->needs_plan)
        jit_describe_code(builder->jit, address, builder->capture->moment.time, found);
    builder->lacks_mapping |= !region && !found->piece;
    return region || found->piece;
}

static uint64_t find_hole(struct code_finder *finder, uint64_t address, uint64_t *start)
{
    const struct stack_builder *builder = CONTAINER_OF(finder, struct stack_builder, finder);
    return address_space_hole(&builder->process->space, address, start);
}

static void plan_step(struct code_finder *finder, const struct position *position,
                      const struct jit_piece *callee, struct step_plan *plan)
{
    struct stack_builder *builder = CONTAINER_OF(finder, struct stack_builder, finder);
    jit_plan_step(builder->jit, &builder->process->space, builder->unwinder.architecture, position,
                  callee, plan);
}

/* The interpreter that an image holds, if its own frames stand in for its native ones. */
static const struct interpreter *walked_in(const struct stack_builder *builder,
                                           const struct image *image)
{
    const struct interpreter *interpreter = image ? image->interpreter : NULL;
    return interpreter && interpreter->can_be_walked &&
                   builder->resolver->options.walks_interpreters
               ? interpreter
               : NULL;
}

static bool has_room(struct stack_builder *builder)
{
    return ++builder->counted_frames <= CAPTURE_FRAMES_MAX;
}

/* An interpreter's workings are hidden, and its loop is larger than all other hot code together. */
static void push_code_frame(struct stack_builder *builder, const struct native_frame *native,
                            frame_id frame)
{
    struct resolver *resolver = builder->resolver;
    vector_push(&builder->frames, frame);
    if (!resolver->options.keeps_code || builder->capture->starts_in_hook)
        return;
    const struct interpreter *interpreter = walked_in(builder, native->image);
    uint64_t size_max =
        hot_code_count(&resolver->hot_code, resolver->profile, native, frame, interpreter);
    if (!size_max || (native->piece && native->piece->size > size_max))
        return;
    const struct capture *capture = builder->capture;
    bool is_known = capture->architecture && !(capture->flags & CAPTURE_FOREIGN_ABI);
    resolver->generated.machine = is_known ? capture->architecture->machine : EM_NONE;
    if (native->is_generated && builder->jit)
        jit_keep_code(builder->jit, frame, native->piece, capture->moment.time);
    if (native->is_generated || (interpreter && interpreter_is_loop(interpreter, native)))
        return;
    symbolizer_keep_code(resolver->symbolizer, native->image->file.binary, frame, size_max);
    if (resolver->options.recorded)
        hot_code_await(&resolver->hot_code, native, size_max);
}

/* A method that was replaced on the stack is there twice, and hides its caller from a chain. */
static void add_generated_frame(struct stack_builder *builder, const struct native_frame *native)
{
    const struct native_frame *callee = native > builder->unwinder.frames.items ? native - 1 : NULL;
    if (!callee || !jit_piece_replaces(callee->piece, native->piece))
        push_code_frame(builder, native,
                        jit_add_frame(builder->jit, native, callee, builder->capture->moment.time));
    else if (native->way != STEP_BY_SIZE)
        add_gap(builder, GAP_CALLER_MISSING);
    if (jit_may_lack_caller(builder->jit, native))
        add_gap(builder, GAP_CALLER_MISSING);
}

/* A site's note has its frame, and the generation of the profile in which that holds. */
static frame_id frame_of_site(struct stack_builder *builder, const struct native_frame *native)
{
    struct site *site = native->site;
    uint32_t generation = builder->resolver->profile->generation;
    if (!site->note || site->note >> 32 != generation ||
        (!native->is_return &&
         builder->resolver->profile->frames.items[(frame_id)site->note].flags !=
             flags_of_native_frame(native)))
        site->note = key_of_pair(
            generation, symbolizer_add_frame(builder->resolver->symbolizer, native, false));
    return (frame_id)site->note;
}

static bool is_of_collector(const struct stack_builder *builder, const struct native_frame *native)
{
    struct image *image = native->image;
    if (!image || !image->table)
        return false;
    if (image->interpreter)
        return collector_has(&image->interpreter->collector, native->function_start);
    const struct runtime *runtime = builder->jit ? builder->jit->runtime : NULL;
    if (!image->collector_is_sought && runtime && runtime->find_collector) {
        image->collector_is_sought = true;
        image->collector = runtime->find_collector(image->file.binary, image->table);
    }
    return image->collector.count && collector_has(&image->collector, native->function_start);
}

/* A collector's functions call one another. */
static bool begins_collection(const struct stack_builder *builder,
                              const struct native_frame *native)
{
    if (!is_of_collector(builder, native))
        return false;
    while (native != vector_last(&builder->unwinder.frames))
        if (is_of_collector(builder, ++native))
            return false;
    return true;
}

static bool add_native_frame(struct stack_builder *builder, const struct native_frame *native)
{
    if (native == builder->replaced_leaf)
        return true;
    if (!walked_in(builder, native->image) && !has_room(builder))
        return false;
    if (native->is_generated && builder->jit)
        add_generated_frame(builder, native);
    else
        push_code_frame(builder, native,
                        native->site
                            ? frame_of_site(builder, native)
                            : symbolizer_add_frame(builder->resolver->symbolizer, native, false));
    if (begins_collection(builder, native))
        vector_push(&builder->frames, profile_add_collection(builder->resolver->profile));
    return true;
}

/* Only one interpreter of a process is walked, so the frames of any other are missing. */
static void mark_other_interpreter(struct stack_builder *builder, const struct native_frame *native)
{
    const struct region *walked = &builder->process->interpreter;
    const struct interpreter *interpreter = walked_in(builder, native->image);
    if (interpreter && (native->image != walked->image || native->bias != walked->bias) &&
        interpreter_is_loop(interpreter, native))
        add_gap(builder, interpreter->runtime->interpreter->missing_frames);
}

/* Waits keep their stacks for later, so the stack itself has to tell who held the lock. */
static frame_id marked_if_holding(struct stack_builder *builder, frame_id id)
{
    struct profile *profile = builder->resolver->profile;
    struct frame frame = profile->frames.items[id];
    if (!builder->owes_gil_flag || !code_is_interpreted(frame.kind))
        return id;
    builder->owes_gil_flag = false;
    frame.flags |= FRAME_HOLDS_GIL;
    return profile_add_frame(profile, &frame);
}

static bool add_interpreted_frame(struct stack_builder *builder, const struct placed_frame *placed)
{
    const struct runtime *runtime = builder->process->interpreter.image->interpreter->runtime;
    if (!placed->frame)
        add_gap(builder, runtime->interpreter->missing_frames);
    else if (placed->replaces_native || has_room(builder))
        vector_push(&builder->frames, marked_if_holding(builder, placed->frame));
    else
        return false;
    return true;
}

/* Adds the frames of a process that has an interpreter. False if there are too many. */
static bool add_mixed_frames(struct stack_builder *builder, enum gap gap)
{
    placed_frames *placed = &builder->interpreted;
    placed->count = 0;
    interpreters_interleave(builder->resolver, gap == GAP_NONE);
    size_t next = 0;
    for (size_t i = 0; i < builder->unwinder.frames.count; i++) {
        const struct native_frame *native = &builder->unwinder.frames.items[i];
        mark_other_interpreter(builder, native);
        bool is_replaced = false;
        for (; next < placed->count && placed->items[next].native == i; next++) {
            is_replaced |= placed->items[next].replaces_native;
            if (!add_interpreted_frame(builder, &placed->items[next]))
                return false;
        }
        if (!is_replaced && !add_native_frame(builder, native))
            return false;
    }
    /* The interpreter's own chain still tells who called the code that could not be unwound. */
    if (next < placed->count)
        add_gap(builder, gap);
    for (; next < placed->count; next++)
        if (!add_interpreted_frame(builder, &placed->items[next]))
            return false;
    return true;
}

static bool add_native_frames(struct stack_builder *builder, bool has_strays)
{
    vector_for_each (native, &builder->unwinder.frames) {
        if (!add_native_frame(builder, native))
            return false;
        if (native->lacks_caller &&
            (has_strays || native != vector_last(&builder->unwinder.frames)))
            add_gap(builder, GAP_CALLER_MISSING);
    }
    return true;
}

/* An interpreter's frames are still placed by the interrupted leaf, so the unwinder keeps that. */
static void add_precise_leaf(struct stack_builder *builder, uint64_t address)
{
    struct native_frame *leaf = builder->unwinder.frames.items;
    struct native_frame interrupted = *leaf;
    struct native_frame precise = unwind_precise_leaf(&builder->unwinder, address);
    if (!precise.lacks_caller) {
        leaf->address = precise.address;
        leaf->site = precise.site;
        return;
    }
    *leaf = precise;
    add_native_frame(builder, leaf);
    add_gap(builder, GAP_CALLER_MISSING);
    *leaf = interrupted;
    builder->replaced_leaf = leaf;
}

static void drop_hook_frames(struct unwinder *unwinder)
{
    struct native_frame *frames = unwinder->frames.items;
    size_t own = 0;
    while (own < unwinder->frames.count && frames[0].image && frames[own].image == frames[0].image)
        own++;
    if (own)
        memmove(frames, frames + own, (unwinder->frames.count -= own) * sizeof *frames);
}

/* Under frames of the kernel, the address is exactly that of the system call or the fault. */
static void mark_interruption(struct stack_builder *builder)
{
    struct unwinder *unwinder = &builder->unwinder;
    if (unwinder->frames.count)
        unwinder->frames.items[0].is_interrupted =
            !unwinder->frames.items[0].is_return && builder->capture->is_from_timer &&
            !builder->frames.count && !(builder->capture->flags & CAPTURE_FOREIGN_ABI) &&
            finds_causes(unwinder->architecture->machine);
}

static enum gap add_user_frames(struct stack_builder *builder)
{
    const struct capture *capture = builder->capture;
    enum gap gap =
        unwind_with_any_frame_pointer(&builder->unwinder, &capture->registers, NATIVE_FRAMES_MAX);
    if (builder->unwinder.other_stack &&
        unwind_other_stack(&builder->unwinder, &capture->linked_frames, &capture->registers))
        gap = GAP_NONE;
    if (capture->starts_in_hook)
        drop_hook_frames(&builder->unwinder);
    if (capture->flags & CAPTURE_FOREIGN_ABI) {
        profile_add_property(builder->resolver->profile, PROPERTY_NOTE,
                             "The stacks of 32-bit programs are not unwound.");
        gap = GAP_NO_RULES;
    }
    mark_interruption(builder);
    if (capture->precise_address && builder->unwinder.frames.count)
        add_precise_leaf(builder, capture->precise_address);
    bool fit = builder->process->interpreter.image ? add_mixed_frames(builder, gap)
                                                   : add_native_frames(builder, false);
    builder->replaced_leaf = NULL;
    return fit ? gap : GAP_TOO_MANY_FRAMES;
}

static stack_id intern_frames(struct stack_builder *builder)
{
    size_t count = builder->frames.count;
    vector_resize(&builder->previous, max_u64(builder->previous.count, count));
    stack_id stack = 0;
    for (size_t depth = 0; depth < count; depth++) {
        frame_id frame = builder->frames.items[count - 1 - depth];
        stack_id *previous = &builder->previous.items[depth];
        const struct stack *node = &builder->resolver->profile->stacks.items[*previous];
        if (node->caller != stack || node->frame != frame)
            *previous = profile_add_stack(builder->resolver->profile, stack, frame);
        stack = *previous;
    }
    return stack;
}

static void note_if_unchecked(struct stack_builder *builder, const struct ready_chain *chain)
{
    const struct unwinder *unwinder = &builder->unwinder;
    if (builder->has_unchecked_chains || !chain->has_callers || !unwinder->frames.count ||
        vector_last(&unwinder->frames)->site)
        return;
    builder->has_unchecked_chains = true;
    profile_add_property(
        builder->resolver->profile, PROPERTY_NOTE,
        "Call chains cannot be checked in code whose file is missing, or is not for "
        "x86-64 or ARM. Some that count as complete may lack callers.");
}

/* Sets them aside, if the capture has a place for them. False if there are too many frames. */
static bool add_strays(struct stack_builder *builder)
{
    const stray_list *strays = &builder->unwinder.strays;
    stray_list *aside = builder->capture->strays;
    if (aside && builder->unwinder.frames.count + strays->count <= CAPTURE_FRAMES_MAX) {
        vector_splice(aside, aside->count, 0, strays->items, strays->count);
        return true;
    }
    vector_for_each (stray, strays) {
        if (!has_room(builder))
            return false;
        struct native_frame native = {.address = stray->word - stray->is_return,
                                      .is_return = stray->is_return};
        vector_push(&builder->frames,
                    symbolizer_add_frame(builder->resolver->symbolizer, &native, false));
    }
    return true;
}

static enum gap add_ready_chain(struct stack_builder *builder)
{
    const struct capture *capture = builder->capture;
    enum gap gap = unwind_chain(&builder->unwinder, capture->user_chain, &capture->registers);
    mark_interruption(builder);
    if (gap == GAP_NONE)
        note_if_unchecked(builder, capture->user_chain);
    bool has_strays = builder->unwinder.strays.count;
    bool fit = gap != GAP_TOO_MANY_FRAMES && add_native_frames(builder, has_strays) &&
               (!has_strays || add_strays(builder));
    return fit ? gap : GAP_TOO_MANY_FRAMES;
}

static struct live_process *begin_stack(struct resolver *resolver, const struct capture *capture)
{
    struct stack_builder *builder = &resolver->builder;
    struct live_process *process =
        resolver_process(resolver, capture->moment.pid, capture->moment.time);
    builder->process = process;
    builder->capture = capture;
    builder->jit = jit_table_find(&resolver->generated, process->pid);
    if (builder->jit)
        builder->jit->interpreter = interpreters_readable(resolver, process);
    builder->region = NULL;
    builder->frames.count = builder->counted_frames = 0;
    builder->lacks_mapping = false;
    hot_code_begin_stack(&resolver->hot_code);
    builder->owes_gil_flag = capture->section.holds_gil;
    builder->finder = (struct code_finder){find_code, plan_step, find_hole};
    builder->unwinder.finder = &builder->finder;
    builder->unwinder.memory = &capture->memory;
    if (capture->architecture)
        unwinder_set_architecture(&builder->unwinder, capture->architecture);
    return process;
}

enum gap resolver_unwind(struct resolver *resolver, const struct capture *capture,
                         unwound_frames *frames)
{
    struct stack_builder *builder = &resolver->builder;
    begin_stack(resolver, capture);
    enum gap gap = unwind(&builder->unwinder, &capture->registers, CAPTURE_FRAMES_MAX);
    frames->count = 0;
    vector_for_each (native, &builder->unwinder.frames) {
        builder->frames.count = builder->counted_frames = 0;
        add_native_frame(builder, native);
        if (builder->frames.count)
            vector_push(frames, (struct unwound_frame){
                                    builder->frames.items[0],
                                    native->is_return ? native->address + native->bias + 1 : 0,
                                    native->stack_high});
    }
    return gap;
}

stack_id resolver_stack(struct resolver *resolver, const struct capture *capture)
{
    struct stack_builder *builder = &resolver->builder;
    struct live_process *process = begin_stack(resolver, capture);
    if (capture->flags & CAPTURE_IN_KERNEL ||
        (capture->kernel_count && resolver->options.kernel_is_hidden))
        vector_push(&builder->frames, kernel_frames_whole(&resolver->kernel));
    else
        kernel_frames_add(&resolver->kernel, capture, &builder->frames);
    enum gap gap = capture->user_chain ? add_ready_chain(builder) : GAP_NONE;
    if (capture->flags & CAPTURE_HAS_USER) {
        gap = add_user_frames(builder);
        builder->lacks_mapping &= gap != GAP_NONE;
        interpreters_confirm(resolver, process);
    }
    if (gap != GAP_NONE)
        add_gap(builder, gap);
    stack_id stack = intern_frames(builder);
    builder->holding_stack = capture->section.holds_gil ? stack : 0;
    return stack;
}
