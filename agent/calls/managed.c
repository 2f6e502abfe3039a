/* The hooks of runtimes, whose functions have ids. */
#include "calls/hook.h"
#include "calls/liveness.h"

/* A call that native code makes has the runtime's entry, and so its hook, deeper in the stack. */
static void end_native_calls(struct thread *thread, uintptr_t stack, uint64_t time)
{
    end_calls_below(thread, stack, time ? 0 : stack, time);
    const struct frame *frame = thread->top;
    while (frame->kind == FRAME_GPROF)
        frame--;
    if (frame->kind == FRAME_MANAGED && frame->seen.stack == stack)
        thread_unwind_to(thread, frame, time);
}

ALWAYS_INLINE void open_call(struct thread *thread, const struct sighting *seen,
                             enum call_event_kind how, uint64_t time)
{
    enum frame_kind kind = thread->top->kind;
    if (kind == FRAME_INSTRUMENTED || kind == FRAME_GPROF)
        end_native_calls(thread, seen->stack, time);
    if (how == CALL_ENTERED || !seen->detail || thread->top->seen.key != seen->key)
        thread_push(thread, seen, FRAME_MANAGED, how, time);
}

ALWAYS_INLINE void enter(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    open_call(thread, seen, CALL_ENTERED, time);
}

ALWAYS_INLINE void resume(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    open_call(thread, seen, CALL_CONTINUED, time);
}

ALWAYS_INLINE void leave(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    if (LIKELY(thread->top->seen.key == seen->key)) {
        thread_pop(thread, time);
        return;
    }
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--)
        if (frame->seen.key == seen->key) {
            thread_unwind_to(thread, frame - 1, time);
            return;
        }
}

ALWAYS_INLINE void unwind(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--) {
        if (frame->kind != FRAME_MANAGED || !frame->seen.detail)
            continue;
        if (frame->seen.detail > seen->detail)
            break;
        while (thread->top >= frame)
            thread_pop(thread, time);
    }
}

void stackwell_calls_enter(uint32_t function, uintptr_t frame)
{
    if (function)
        hook_run(enter, (struct sighting){key_of_function(function), stack_pointer(), 0, frame},
                 true);
}

void stackwell_calls_resume(uint32_t function, uintptr_t frame)
{
    if (function)
        hook_run(resume, (struct sighting){key_of_function(function), stack_pointer(), 0, frame},
                 false);
}

void stackwell_calls_leave(uint32_t function)
{
    if (function)
        hook_run(leave, (struct sighting){.key = key_of_function(function)}, false);
}

void stackwell_calls_unwind(uintptr_t frame)
{
    hook_run(unwind, (struct sighting){.detail = frame}, false);
}
