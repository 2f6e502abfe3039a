#include "resolve/stack_builder.h"

#include "base/system.h"
#include "profile/gap.h"
#include "resolve/images.h"
#include "runtimes/jit/unwinding.h"
#include "unwind/lost_frame_pointer.h"

enum {
    /* The interpreter's own frames are mostly hidden, so they do not count against the limit. */
    NATIVE_FRAMES_MAX = 8 * CAPTURE_FRAMES_MAX
};

/* The making of one user stack. */
struct build {
    struct code_finder finder;
    struct stack_builder *builder;
    const struct live_process *process;
    const struct capture *capture;
    struct jit_process *jit;     /* or NULL */
    const struct region *region; /* the latest that was found, or NULL */
};

void stack_builder_free(struct stack_builder *builder)
{
    unwinder_free(&builder->unwinder);
    vector_free(&builder->interpreted);
    vector_free(&builder->frames);
    vector_free(&builder->previous);
}

void stack_builder_forget_ids(struct stack_builder *builder)
{
    builder->kernel.module = 0;
    builder->previous.count = 0;
}

static frame_id intern_frame(struct profile *profile, const struct frame *frame, bool *is_new)
{
    size_t known = profile->frames.count;
    frame_id id = profile_add_frame(profile, frame);
    *is_new = id >= known;
    return id;
}

static void add_gap(struct stack_builder *builder, enum gap gap)
{
    frame_id frame = profile_add_gap(builder->profile, gap);
    if (!builder->frames.count || *vector_last(&builder->frames) != frame)
        vector_push(&builder->frames, frame);
}

static void add_kernel_frames(struct stack_builder *builder, const struct capture *capture)
{
    if (capture->flags & CAPTURE_IN_KERNEL || (capture->kernel_count && builder->kernel_is_hidden))
        vector_push(&builder->frames, kernel_frames_whole(&builder->kernel));
    else
        kernel_frames_add(&builder->kernel, capture, &builder->frames);
}

static bool find_code(struct code_finder *finder, uint64_t address, struct code_region *found)
{
    struct build *build = CONTAINER_OF(finder, struct build, finder);
    const struct region *region = build->region;
    if (!region || address < region->start || address >= region->end) {
        region = build->region = address_space_find(&build->process->space, address);
        if (region)
            image_prepare_for_unwinding(region->image);
    }
    *found = (struct code_region){0};
    if (build->capture->doubts_libraries && region && image_can_be_unloaded(region->image))
        return true;
    if (region) {
        struct image *image = region->image;
        *found = (struct code_region){.image = image,
                                      .table = image->table,
                                      .bias = region->bias,
                                      .is_generated = image->kind == CODE_JIT,
                                      .needs_plan = image->runtime};
    }
    if (build->jit && !found->needs_plan)
        jit_describe_code(build->jit, address, build->capture->moment.time, found);
    build->builder->lacks_mapping |= !region && !found->piece;
    return region || found->piece;
}

static void plan_step(struct code_finder *finder, const struct position *position,
                      const struct jit_piece *callee, struct step_plan *plan)
{
    const struct build *build = CONTAINER_OF(finder, struct build, finder);
    jit_plan_step(build->jit, &build->process->space, build->builder->unwinder.architecture,
                  position, callee, plan);
}

/* The interpreter that an image holds, if its own frames stand in for its native ones. */
static const struct interpreter *walked_in(const struct stack_builder *builder,
                                           const struct image *image)
{
    const struct interpreter *interpreter = image ? image->interpreter : NULL;
    return interpreter && interpreter->can_be_walked && builder->interpreters->are_walked
               ? interpreter
               : NULL;
}

static bool has_room(struct stack_builder *builder)
{
    return ++builder->counted_frames <= CAPTURE_FRAMES_MAX;
}

/* A method that was replaced on the stack is there twice, and hides its caller from a chain. */
static void add_generated_frame(const struct build *build, const struct native_frame *native)
{
    struct stack_builder *builder = build->builder;
    const struct jit_piece *callee =
        native > builder->unwinder.frames.items ? native[-1].piece : NULL;
    if (!jit_piece_replaces(callee, native->piece))
        vector_push(&builder->frames,
                    jit_add_frame(build->jit, native, build->capture->moment.time));
    else if (native->way != STEP_BY_SIZE)
        add_gap(builder, GAP_CALLER_MISSING);
    if (jit_may_lack_caller(build->jit, native))
        add_gap(builder, GAP_CALLER_MISSING);
}

static frame_id intern_native_frame(struct stack_builder *builder,
                                    const struct native_frame *native)
{
    struct profile *profile = builder->profile;
    const struct image *image = native->image;
    struct frame frame = {
        .kind = image ? image->kind : CODE_NATIVE,
        .module = image ? image->module : profile_add_module(profile, UNKNOWN_MODULE_NAME, NULL),
        .address = native->address,
        .flags = native->is_return ? FRAME_RETURN : 0,
    };
    bool is_new;
    frame_id id = intern_frame(profile, &frame, &is_new);
    if (is_new && image && image->file.binary) {
        const struct interpreter *interpreter = walked_in(builder, image);
        symbolizer_ask_native(builder->symbolizer, id, image->file.binary, native->function_start,
                              interpreter ? interpreter->runtime : NULL);
    } else if (is_new) {
        struct location location = {
            .function = profile_add_unnamed_function(profile, frame.kind, frame.module,
                                                     frame.address, ROLE_ORDINARY)};
        profile_name_frame(profile, id, &location, 1);
    }
    return id;
}

/* A site's note has its frame, and the generation of the profile in which that holds. */
static frame_id frame_of_site(struct stack_builder *builder, const struct native_frame *native)
{
    struct site *site = native->site;
    uint32_t generation = builder->profile->generation;
    if (!site->note || site->note >> 32 != generation)
        site->note = key_of_pair(generation, intern_native_frame(builder, native));
    return (frame_id)site->note;
}

static bool add_native_frame(const struct build *build, const struct native_frame *native)
{
    struct stack_builder *builder = build->builder;
    if (!walked_in(builder, native->image) && !has_room(builder))
        return false;
    if (native->is_generated && build->jit)
        add_generated_frame(build, native);
    else
        vector_push(&builder->frames, native->site ? frame_of_site(builder, native)
                                                   : intern_native_frame(builder, native));
    return true;
}

/* Only one interpreter of a process is walked, so the frames of any other are missing. */
static void mark_other_interpreter(const struct build *build, const struct native_frame *native)
{
    const struct region *walked = &build->process->interpreter;
    const struct interpreter *interpreter = walked_in(build->builder, native->image);
    if (interpreter && (native->image != walked->image || native->bias != walked->bias) &&
        interpreter_is_loop(interpreter, native))
        add_gap(build->builder, interpreter->runtime->interpreter->missing_frames);
}

static bool add_interpreted_frame(const struct build *build, const struct placed_frame *placed)
{
    struct stack_builder *builder = build->builder;
    const struct runtime *runtime = build->process->interpreter.image->interpreter->runtime;
    if (!placed->frame)
        add_gap(builder, runtime->interpreter->missing_frames);
    else if (placed->replaces_native || has_room(builder))
        vector_push(&builder->frames, placed->frame);
    else
        return false;
    return true;
}

/* Adds the frames of a process that has an interpreter. False if there are too many. */
static bool add_mixed_frames(const struct build *build, enum gap gap)
{
    struct stack_builder *builder = build->builder;
    placed_frames *placed = &builder->interpreted;
    placed->count = 0;
    interpreters_interleave(builder->interpreters, build->process, build->capture,
                            &builder->unwinder, gap == GAP_NONE, placed);
    size_t next = 0;
    for (size_t i = 0; i < builder->unwinder.frames.count; i++) {
        const struct native_frame *native = &builder->unwinder.frames.items[i];
        mark_other_interpreter(build, native);
        bool is_replaced = false;
        for (; next < placed->count && placed->items[next].native == i; next++) {
            is_replaced |= placed->items[next].replaces_native;
            if (!add_interpreted_frame(build, &placed->items[next]))
                return false;
        }
        if (!is_replaced && !add_native_frame(build, native))
            return false;
    }
    /* The interpreter's own chain still tells who called the code that could not be unwound. */
    if (next < placed->count)
        add_gap(builder, gap);
    for (; next < placed->count; next++)
        if (!add_interpreted_frame(build, &placed->items[next]))
            return false;
    return true;
}

static bool add_native_frames(const struct build *build)
{
    vector_for_each (native, &build->builder->unwinder.frames)
        if (!add_native_frame(build, native))
            return false;
    return true;
}

static enum gap add_user_frames(struct build *build)
{
    struct stack_builder *builder = build->builder;
    const struct capture *capture = build->capture;
    enum gap gap =
        unwind_with_any_frame_pointer(&builder->unwinder, &build->finder, &capture->registers,
                                      &capture->memory, NATIVE_FRAMES_MAX);
    if (builder->unwinder.other_stack &&
        unwind_other_stack(&builder->unwinder, &build->finder, &capture->linked_frames,
                           &capture->registers, &capture->memory))
        gap = GAP_NONE;
    if (capture->flags & CAPTURE_FOREIGN_ABI)
        gap = GAP_NO_RULES;
    bool fit =
        build->process->interpreter.image ? add_mixed_frames(build, gap) : add_native_frames(build);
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
        const struct stack *node = &builder->profile->stacks.items[*previous];
        if (node->caller != stack || node->frame != frame)
            *previous = profile_add_stack(builder->profile, stack, frame);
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
        builder->profile, PROPERTY_NOTE,
        "Call chains cannot be checked in code whose file is missing, or is not for "
        "x86-64 or ARM. Some that count as complete may lack callers.");
}

static void add_ready_chain(struct build *build)
{
    struct stack_builder *builder = build->builder;
    const struct capture *capture = build->capture;
    enum gap gap =
        unwind_chain(&builder->unwinder, &build->finder, capture->user_chain, &capture->registers);
    if (gap == GAP_NONE)
        note_if_unchecked(builder, capture->user_chain);
    for (size_t i = 0; i < builder->unwinder.frames.count && gap != GAP_TOO_MANY_FRAMES; i++) {
        const struct native_frame *native = &builder->unwinder.frames.items[i];
        if (i && native[-1].lacks_caller)
            add_gap(builder, GAP_CALLER_MISSING);
        if (!add_native_frame(build, native))
            gap = GAP_TOO_MANY_FRAMES;
    }
    if (gap != GAP_NONE)
        add_gap(builder, gap);
}

stack_id stack_builder_build(struct stack_builder *builder, const struct live_process *process,
                             const struct capture *capture)
{
    builder->frames.count = builder->counted_frames = 0;
    builder->lacks_mapping = false;
    if (capture->architecture)
        unwinder_switch(&builder->unwinder, capture->architecture);
    add_kernel_frames(builder, capture);
    struct build build = {{find_code, plan_step},
                          builder,
                          process,
                          capture,
                          jit_table_find(builder->generated, process->pid),
                          NULL};
    if (capture->user_chain)
        add_ready_chain(&build);
    if (capture->flags & CAPTURE_HAS_USER) {
        enum gap gap = add_user_frames(&build);
        builder->lacks_mapping &= gap != GAP_NONE;
        if (gap != GAP_NONE)
            add_gap(builder, gap);
    }
    return intern_frames(builder);
}
