/*
 * Runs the work of a hook on its thread's state.
 *
 * A signal handler with hooks of its own can interrupt that work. Its steps then wait in a queue,
 * and the interrupted hook takes them when it is done, so they still count and have their caller.
 */
#pragma once

#include "calls/thread.h"

void hook_run_slowly(step_function *step, const struct sighting *seen, bool is_call);
void hook_take_deferred(struct thread *thread);
/* Declares that the thread's stack pointer is about to be `stack`, without any return. */
void hook_notice_jump(uintptr_t stack);

ALWAYS_INLINE void hook_set_busy(struct thread *thread, uintptr_t stack)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy_at = stack;
    atomic_signal_fence(memory_order_seq_cst);
}

ALWAYS_INLINE bool hook_has_deferred(const struct thread *thread)
{
    return atomic_load_explicit(&thread->deferred_count, memory_order_relaxed);
}

/* `step` is inlined here, and also called through its address. */
ALWAYS_INLINE void hook_run(step_function *step, struct sighting seen, bool is_call)
{
    struct thread *thread = own_thread;
    uint32_t epoch = atomic_load_explicit(&trace_link.gate->epoch, memory_order_relaxed);
    if (UNLIKELY(thread->epoch != epoch || thread->busy_at || hook_has_deferred(thread))) {
        struct sighting copy = seen;
        hook_run_slowly(step, &copy, is_call);
        return;
    }
    hook_set_busy(thread, stack_pointer());
    step(thread, &seen, 0);
    hook_set_busy(thread, 0);
    if (UNLIKELY(hook_has_deferred(thread)))
        hook_take_deferred(thread);
}
