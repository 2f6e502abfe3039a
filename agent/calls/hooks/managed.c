/* The hooks of runtimes, whose functions have ids. */
#include "calls/hooks/managed.h"

#include "calls/tree/hook.h"
#include "calls/tree/liveness.h"

/* A call that native code makes has the runtime's entry, and so its hook, deeper in the stack. */
static void end_native_calls(struct thread *thread, uintptr_t stack, uint64_t time)
{
    end_calls_below(thread, stack, time ? 0 : stack, time);
    const struct frame *frame = thread->top;
    while (frame->kind == FRAME_GPROF)
        frame--;
    if (frame->kind == FRAME_MANAGED && frame->seen.stack == stack)
        stack_unwind_to(thread, frame, time);
}

static void open_call(struct thread *thread, const struct sighting *seen, enum call_event_kind how,
                      uint64_t time)
{
    enum frame_kind kind = thread->top->kind;
    if (kind == FRAME_INSTRUMENTED || kind == FRAME_GPROF)
        end_native_calls(thread, seen->stack, time);
    if (how == CALL_ENTERED || !seen->detail || thread->top->seen.key != seen->key)
        stack_push(thread, seen, FRAME_MANAGED, how, time);
}

static void enter(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    open_call(thread, seen, CALL_ENTERED, time);
}

static void resume(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    if (seen->detail)
        thread->shared->dotnet_resumptions++;
    else
        thread->shared->python_resumptions++;
    open_call(thread, seen, CALL_CONTINUED, time);
}

static void leave(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    bool skips_own_kind = false;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--) {
        if (frame->seen.key == seen->key) {
            if (skips_own_kind)
                trace_link.memory->facts |= CALLS_STACKS_SWITCHED;
            stack_unwind_to(thread, frame - 1, time);
            return;
        }
        skips_own_kind |= frame->kind == FRAME_MANAGED;
    }
}

static void leave_innermost(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    if (thread->top->seen.key == seen->key)
        stack_pop(thread, time);
}

static void unwind(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--) {
        if (frame->kind != FRAME_MANAGED || !frame->seen.detail)
            continue;
        if (frame->seen.detail > seen->detail)
            break;
        while (thread->top >= frame)
            stack_pop(thread, time);
    }
}

ALWAYS_INLINE bool try_to_enter(struct thread *thread, const struct sighting *seen)
{
    enum frame_kind kind = thread->top->kind;
    return (kind == FRAME_MANAGED || kind == FRAME_ROOT) &&
           stack_try_push(thread, seen, FRAME_MANAGED, 0, 0);
}

ALWAYS_INLINE bool try_to_enter_interpreted(struct thread *thread, const struct sighting *seen)
{
    const struct frame *top = thread->top;
    if (UNLIKELY(!is_interpreted(top) || !top->is_recorded))
        return try_to_enter(thread, seen);
    return stack_try_push(thread, seen, FRAME_MANAGED,
                          interpreted_position(top->seen.call_site, false), 0);
}

ALWAYS_INLINE bool try_to_leave(struct thread *thread, const struct sighting *seen)
{
    return thread->top->seen.key == seen->key && stack_try_pop(thread);
}

ALWAYS_INLINE bool try_to_unwind(struct thread *thread, const struct sighting *seen)
{
    const struct frame *top = thread->top;
    return top->kind == FRAME_MANAGED && top->seen.detail - 1 < seen->detail &&
           (top[-1].kind == FRAME_ROOT ||
            (top[-1].kind == FRAME_MANAGED && top[-1].seen.detail > seen->detail)) &&
           stack_try_pop(thread);
}

void stackwell_calls_enter(uint32_t function, uintptr_t frame)
{
    uintptr_t key = key_of_function(function);
    if (function && !hook_try(try_to_enter, (struct sighting){key, CALLER_STACK, 0, frame}))
        hook_count(enter, key, CALLER_STACK, 0, frame);
}

void stackwell_calls_resume(uint32_t function, uintptr_t frame)
{
    if (function)
        hook_run(resume, key_of_function(function), CALLER_STACK, 0, frame);
}

void open_interpreted_call(uint32_t function, uintptr_t frame, enum call_event_kind how)
{
    struct sighting seen = {key_of_function(function), CALLER_STACK, frame, 0};
    if (function && how != CALL_ENTERED)
        hook_run(resume, seen.key, seen.stack, frame, 0);
    else if (function && !hook_try(try_to_enter_interpreted, seen))
        hook_count(enter, seen.key, seen.stack, frame, 0);
}

void stackwell_calls_leave(uint32_t function)
{
    uintptr_t key = key_of_function(function);
    if (function && !hook_try(try_to_leave, (struct sighting){.key = key}))
        hook_run(leave, key, 0, 0, 0);
}

void stackwell_calls_leave_innermost(uint32_t function)
{
    if (function)
        hook_run(leave_innermost, key_of_function(function), 0, 0, 0);
}

void stackwell_calls_unwind(uintptr_t frame)
{
    if (!hook_try(try_to_unwind, (struct sighting){.detail = frame}))
        hook_run(unwind, 0, 0, 0, frame);
}
