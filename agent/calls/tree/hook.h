/*
 * Runs the work of a hook on its thread's state.
 *
 * A signal handler with hooks of its own can interrupt that work. Its steps then wait in a queue,
 * and the interrupted hook takes them when it is done, so they still count and have their caller.
 */
#pragma once

#include "calls/tree/thread_slots.h"

/* The stack pointer of the code that has called this function. */
#define CALLER_STACK ((uintptr_t)__builtin_dwarf_cfa())

/* These take the members of a sighting. hook_count() is for a step that counts a call. */
void hook_run(step_function *step, uintptr_t key, uintptr_t stack, uintptr_t call_site,
              uintptr_t detail);
void hook_count(step_function *step, uintptr_t key, uintptr_t stack, uintptr_t call_site,
                uintptr_t detail);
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

/*
 * Tries a step's usual case in line. If that gives false, the hook has to run the whole step. It is
 * busy before it checks the epoch, so that threads_retire() cannot miss it.
 */
ALWAYS_INLINE bool hook_try(bool (*attempt)(struct thread *thread, const struct sighting *seen),
                            struct sighting seen)
{
    struct thread *thread = own_thread;
    if (UNLIKELY(thread->busy_at || hook_has_deferred(thread)))
        return false;
    hook_set_busy(thread, stack_pointer());
    uint32_t epoch = atomic_load_explicit(&trace_link.gate->epoch, memory_order_relaxed);
    if (UNLIKELY(thread->epoch != epoch || !attempt(thread, &seen))) {
        hook_set_busy(thread, 0);
        return false;
    }
    hook_set_busy(thread, 0);
    if (UNLIKELY(hook_has_deferred(thread)))
        hook_take_deferred(thread);
    return true;
}
