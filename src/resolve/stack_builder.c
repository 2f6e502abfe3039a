#include "resolve/stack_builder.h"

#include "base/system.h"
#include "profile/gap.h"
#include "resolve/images.h"
#include "symbols/kernel_symbols.h"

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
    bool python_walked;
    size_t placed_entries; /* the Python entries up to the outermost run that has found its place */
};

void stack_builder_free(struct stack_builder *builder)
{
    unwinder_free(&builder->unwinder);
    vector_free(&builder->runs);
    vector_free(&builder->frames);
    vector_free(&builder->previous);
}

static frame_id add_frame(struct stack_builder *builder, const struct frame *frame, bool *is_new)
{
    size_t known = builder->profile->frames.count;
    frame_id id = profile_add_frame(builder->profile, frame);
    vector_push(&builder->frames, id);
    *is_new = id >= known;
    return id;
}

static void add_gap(struct stack_builder *builder, enum gap gap)
{
    frame_id frame = profile_add_gap(builder->profile, gap);
    if (!builder->frames.count || *vector_last(&builder->frames) != frame)
        vector_push(&builder->frames, frame);
}

/* After the stub of an interrupt or exception comes the interrupted address itself. */
static bool is_interrupt_entry(const struct profile *profile, frame_id id)
{
    const struct frame *frame = &profile->frames.items[id];
    return frame->location_count &&
           starts_with(profile->functions.items[frame->locations[0].function].name, "asm_");
}

static void add_hidden_kernel(struct stack_builder *builder)
{
    struct function function = {
        .kind = CODE_KERNEL, .module = builder->kernel_module, .name = KERNEL_MODULE_NAME};
    struct location location = {.function = profile_add_function(builder->profile, &function)};
    struct frame frame = {.kind = CODE_KERNEL, .locations = &location, .location_count = 1};
    vector_push(&builder->frames, profile_add_frame(builder->profile, &frame));
}

static void add_kernel_frames(struct stack_builder *builder, const struct capture *capture)
{
    if (capture->kernel_count && !builder->kernel_module)
        builder->kernel_module = profile_add_module(builder->profile, KERNEL_MODULE_NAME, NULL);
    if (capture->kernel_count && builder->kernel_is_hidden) {
        add_hidden_kernel(builder);
        return;
    }
    bool is_return = false;
    for (size_t i = 0; i < capture->kernel_count; i++) {
        struct frame frame = {.kind = CODE_KERNEL,
                              .module = builder->kernel_module,
                              .address = capture->kernel_chain[i] - is_return,
                              .flags = is_return ? FRAME_RETURN : 0};
        bool is_new;
        frame_id id = add_frame(builder, &frame, &is_new);
        if (is_new)
            namer_ask_kernel(builder->namer, id);
        is_return = !is_interrupt_entry(builder->profile, id);
    }
}

static bool find_code(struct code_finder *finder, uint64_t address, struct code_region *found)
{
    const struct build *build = CONTAINER_OF(finder, struct build, finder);
    const struct region *region = address_space_find(&build->process->space, address);
    if (!region)
        return false;
    struct image *image = region->image;
    if (!image->table && image->file.binary)
        image->table = unwind_table_new(image->file.binary, build->builder->unwinder.architecture);
    *found = (struct code_region){image, image->table, region->bias, image->kind == CODE_JIT};
    return true;
}

/* The interpreter that a frame is part of, if its Python frames stand in for it. */
static const struct python_interpreter *interpreter_of(const struct stack_builder *builder,
                                                       const struct native_frame *native)
{
    const struct python_interpreter *python = native->image ? native->image->python : NULL;
    return builder->expects_python && python && python->supported ? python : NULL;
}

static bool has_room(struct stack_builder *builder)
{
    return ++builder->counted_frames <= CAPTURE_FRAMES_MAX;
}

static bool add_native_frame(struct stack_builder *builder, const struct native_frame *native)
{
    bool in_interpreter = interpreter_of(builder, native);
    if (!in_interpreter && !has_room(builder))
        return false;
    struct profile *profile = builder->profile;
    const struct image *image = native->image;
    struct frame frame = {
        .kind = image ? image->kind : CODE_NATIVE,
        .module = image ? image->module : profile_add_module(profile, "[unknown]", NULL),
        .address = native->address,
        .flags = native->is_return ? FRAME_RETURN : 0,
    };
    bool is_new;
    frame_id id = add_frame(builder, &frame, &is_new);
    if (is_new && image && image->file.binary) {
        namer_ask_native(builder->namer, id, image->file.binary, native->function_start,
                         in_interpreter);
    } else if (is_new) {
        struct location location = {
            .function = profile_add_unnamed_function(profile, frame.kind, frame.module,
                                                     frame.address, ROLE_ORDINARY)};
        profile_name_frame(profile, id, &location, 1);
    }
    return true;
}

static bool is_run_start(const struct python_entry *entry)
{
    return entry->kind == PYTHON_RUN || entry->kind == PYTHON_BROKEN_RUN;
}

static bool add_python_frames(struct build *build, size_t first, size_t end)
{
    struct stack_builder *builder = build->builder;
    for (size_t i = first; i < end; i++) {
        const struct python_entry *entry = &build->capture->python[i];
        if (entry->kind == PYTHON_RUN)
            continue;
        if (!has_room(builder))
            return false;
        frame_id frame =
            is_run_start(entry) ? 0 : python_codes_frame(builder->codes, builder->profile, entry);
        if (frame)
            vector_push(&builder->frames, frame);
        else
            add_gap(builder, GAP_PYTHON_MISSING);
    }
    build->placed_entries = max_u64(build->placed_entries, end);
    return true;
}

static int compare_runs(const void *a, const void *b)
{
    return compare_u64(((const struct python_run *)a)->anchor,
                       ((const struct python_run *)b)->anchor);
}

static void collect_runs(const struct build *build)
{
    struct stack_builder *builder = build->builder;
    builder->runs.count = 0;
    for (size_t i = 0; build->python_walked && i < build->capture->python_count; i++) {
        const struct python_entry *entry = &build->capture->python[i];
        if (is_run_start(entry))
            vector_push(&builder->runs,
                        (struct python_run){entry->value, i, i, entry->kind == PYTHON_BROKEN_RUN});
        if (builder->runs.count)
            vector_last(&builder->runs)->end = i + 1;
    }
    vector_sort(&builder->runs, compare_runs);
}

/* Adds the Python frames that a native frame is running, if it is the evaluation loop. */
static bool add_run_of(struct build *build, const struct native_frame *native)
{
    struct stack_builder *builder = build->builder;
    const struct python_interpreter *python = interpreter_of(builder, native);
    if (!python)
        return true;
    size_t after = vector_count_up_to(&builder->runs, anchor, native->stack_high - 1);
    const struct python_run *run = after ? &builder->runs.items[after - 1] : NULL;
    if (run && run->anchor >= native->stack_low)
        return add_python_frames(build, run->first, run->end);

    /* A loop that was caught entering or leaving has no frames. One that has called out must. */
    bool in_loop = native->address - python->loop_start < python->loop_size;
    if (in_loop && (native->is_return || !build->python_walked))
        add_gap(builder, GAP_PYTHON_MISSING);
    return true;
}

static enum gap add_user_frames(struct build *build)
{
    struct stack_builder *builder = build->builder;
    const struct capture *capture = build->capture;
    enum gap gap = unwind(&builder->unwinder, &build->finder, &capture->registers, &capture->memory,
                          NATIVE_FRAMES_MAX);
    collect_runs(build);
    vector_for_each (native, &builder->unwinder.frames)
        if (!add_run_of(build, native) || !add_native_frame(builder, native))
            return GAP_TOO_MANY_FRAMES;
    if (capture->flags & CAPTURE_FOREIGN_ABI)
        return GAP_NO_RULES;

    /* Python's own chain still tells who called the code that could not be unwound. */
    if (gap != GAP_NONE && build->python_walked && build->placed_entries < capture->python_count) {
        add_gap(builder, gap);
        if (!add_python_frames(build, build->placed_entries, capture->python_count))
            return GAP_TOO_MANY_FRAMES;
    }
    return gap;
}

/* The sampler may have walked by what it knew of the process before an exec. */
static bool was_python_walked(const struct live_process *process, const struct capture *capture)
{
    const struct region *region = &process->interpreter;
    return (capture->flags & CAPTURE_PYTHON_FOUND) && region->image &&
           capture->python_runtime == region->image->python->runtime + region->bias;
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

stack_id stack_builder_build(struct stack_builder *builder, const struct live_process *process,
                             const struct capture *capture)
{
    builder->frames.count = builder->counted_frames = 0;
    add_kernel_frames(builder, capture);
    if (capture->flags & CAPTURE_HAS_USER) {
        struct build build = {.finder = {find_code},
                              .builder = builder,
                              .process = process,
                              .capture = capture,
                              .python_walked = was_python_walked(process, capture)};
        enum gap gap = add_user_frames(&build);
        if (gap != GAP_NONE)
            add_gap(builder, gap);
    }
    return intern_frames(builder);
}
