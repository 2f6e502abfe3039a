#include "runtimes/python/interleave.h"

#include "runtimes/python/compiled_frames.h"

enum {
    /* How far into the evaluation loop it may still be linking its first frame. */
    PROLOGUE_SIZE = 256,
    FIRST_VERSION_WITH_JIT = 0x030d0000,
};

void python_interleaving_free(struct python_interleaving *interleaving)
{
    vector_free(&interleaving->runs);
    vector_free(&interleaving->spans);
}

static bool is_loop(const struct interpreted_stack *stack, const struct native_frame *native)
{
    return native->image == stack->image && native->bias == stack->bias &&
           interpreter_is_loop(stack->image->interpreter, native);
}

static bool is_in_prologue(const struct interpreted_stack *stack, const struct native_frame *native)
{
    return !native->is_return &&
           native->address - stack->image->interpreter->loop_start < PROLOGUE_SIZE;
}

static void collect_runs(struct python_interleaving *interleaving,
                         const struct interpreted_stack *stack)
{
    interleaving->runs.count = 0;
    interleaving->has_compiled_frames = false;
    for (size_t i = 0; i < stack->entry_count; i++) {
        const struct python_entry *entry = &python_entries(stack)[i];
        bool is_broken = entry->kind == PYTHON_BROKEN_RUN;
        if (is_broken || entry->kind == PYTHON_RUN)
            vector_push(&interleaving->runs,
                        (struct python_run){
                            entry->value, {.first = i + 1, .end = i + 1, .is_missing = is_broken}});
        else if (interleaving->runs.count)
            vector_last(&interleaving->runs)->span.end = i + 1;
        if (entry->kind != PYTHON_COMPILED_FRAME || !interleaving->runs.count)
            continue;
        interleaving->has_compiled_frames = true;
        struct python_run *run = vector_last(&interleaving->runs);
        run->span.first = i + 1;
        /* No activation of the loop lies outside the outermost frames of a compiled program. */
        if (!run->anchor && (i + 1 == stack->entry_count || entry[1].kind <= PYTHON_BROKEN_RUN))
            interleaving->runs.count--;
    }
}

/* A run belongs to the native frame whose part of the stack holds its anchor. */
static void place_by_anchor(struct python_interleaving *interleaving,
                            const struct interpreted_stack *stack)
{
    vector_sort_by(&interleaving->runs, anchor);
    bool lost_track =
        !stack->was_walked || (interleaving->runs.count && !interleaving->runs.items[0].anchor);
    for (size_t i = 0; i < stack->native_count; i++) {
        const struct native_frame *native = &stack->natives[i];
        struct python_span *span = &interleaving->spans.items[i];
        if (native->image != stack->image && !native->is_generated)
            continue;
        size_t after = vector_count_up_to(&interleaving->runs, anchor, native->stack_high - 1);
        const struct python_run *run = after ? &interleaving->runs.items[after - 1] : NULL;
        bool holds_run = run && run->anchor >= native->stack_low;
        if (native->is_generated) {
            /* Its frame pointer has led past an activation of the loop. */
            span->is_missing = holds_run;
        } else if (holds_run) {
            *span = run->span;
            span->is_missing &= !is_in_prologue(stack, native);
            interleaving->outer.first = max_u64(interleaving->outer.first, span->end);
        } else {
            /* A loop caught entering or leaving has no frames. One that has called out must. */
            span->is_missing = is_loop(stack, native) && (native->is_return || lost_track);
        }
    }
}

/* Each activation of the loop runs one frame, but the innermost may have none at the moment. */
static void place_by_count(struct python_interleaving *interleaving,
                           const struct interpreted_stack *stack)
{
    size_t loops = 0;
    const struct native_frame *innermost = NULL;
    for (size_t i = stack->native_count; i-- > 0;) {
        if (is_loop(stack, &stack->natives[i])) {
            innermost = &stack->natives[i];
            loops++;
        }
    }
    size_t runs = interleaving->runs.count;
    bool counted_all = stack->reaches_root && runs <= CAPTURE_FRAMES_MAX;
    bool skip = counted_all ? loops == runs + 1 : innermost && is_in_prologue(stack, innermost);
    bool agrees = stack->was_walked && (counted_all ? loops == runs + skip : true) &&
                  !(runs && vector_last(&interleaving->runs)->span.is_missing);
    size_t next = 0;
    for (size_t i = 0; i < stack->native_count; i++) {
        struct python_span *span = &interleaving->spans.items[i];
        if (!is_loop(stack, &stack->natives[i]) ||
            (agrees && skip && &stack->natives[i] == innermost))
            continue;
        if (agrees && next < runs)
            *span = interleaving->runs.items[next++].span;
        else
            span->is_missing = true;
        interleaving->outer.first = max_u64(interleaving->outer.first, span->end);
    }
}

/* The loop enters such code itself, or through one other function of the interpreter. */
static void find_jit_frames(struct python_interleaving *interleaving,
                            const struct interpreted_stack *stack)
{
    size_t distance = SIZE_MAX;
    struct python_span *latest_loop = NULL;
    for (size_t i = stack->native_count; i-- > 0;) {
        const struct native_frame *native = &stack->natives[i];
        struct python_span *span = &interleaving->spans.items[i];
        span->is_jit = native->is_generated && native->image && !native->piece && distance <= 1;
        bool is_in_loop = is_loop(stack, native);
        if (latest_loop && (span->is_jit || is_in_loop || native->image != stack->image))
            latest_loop->lacks_line = span->is_jit;
        if (is_in_loop) {
            latest_loop = span;
            distance = 0;
        } else if (!span->is_jit) {
            distance = native->image == stack->image && !distance ? 1 : SIZE_MAX;
        }
    }
}

void python_interleave(struct python_interleaving *interleaving,
                       const struct interpreted_stack *stack)
{
    const struct python_interpreter *python = python_of(stack->image->interpreter);
    collect_runs(interleaving, stack);
    interleaving->spans.count = 0;
    vector_resize(&interleaving->spans, stack->native_count);
    interleaving->outer = (struct python_span){0};
    if (python->layout.anchoring == PYTHON_UNANCHORED)
        place_by_count(interleaving, stack);
    else
        place_by_anchor(interleaving, stack);
    if (python->version >= FIRST_VERSION_WITH_JIT)
        find_jit_frames(interleaving, stack);
    if (interleaving->has_compiled_frames)
        python_place_compiled_frames(interleaving, stack);
    /* Frames left over from a whole stack are on another one, that of a suspended coroutine. */
    bool has_outer = stack->was_walked && !stack->reaches_root;
    interleaving->outer.end = has_outer ? stack->entry_count : interleaving->outer.first;
}
