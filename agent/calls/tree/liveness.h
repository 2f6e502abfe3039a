/*
 * Tells which open calls have ended without a word: by an exception, by a jump, or, for -pg, by an
 * ordinary return. It goes by where their frames were, on a stack that grows down.
 */
#pragma once

#include "calls/tree/thread_slots.h"

/* Two addresses that are closer are on one stack, and two that are farther are not. */
enum {
    SAME_STACK_DISTANCE = 4096,
    OTHER_STACK_DISTANCE = 1 << 30,
};

/*
 * Ends the native calls that cannot be open while the stack pointer is `stack`. `live` is any
 * address in the stack that is in use now, or 0 if the stack is no longer as it was.
 */
void end_calls_below(struct thread *thread, uintptr_t stack, uintptr_t live, uint64_t time);

ALWAYS_INLINE uintptr_t word_at(uintptr_t address)
{
    return without_signature(*(const volatile uintptr_t *)address);
}
