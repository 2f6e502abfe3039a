/* Which part of a thread's stack a sampler copies. */
#pragma once

#include "abi/capture.h"
#include "abi/host.h"

enum {
    /* A coroutine's stack has no known top, and may lie in a heap of any size. */
    UNKNOWN_STACK_COPY = 128 * 1024
};

/*
 * To the nearer of the main stack's top and the thread pointer, which lies just above the stack
 * of a thread that libc made. A child that was forked from a thread runs on that thread's stack.
 */
ABI_INLINE uint64_t distance_to_stack_top(uint64_t pointer, uint64_t main_top,
                                          uint64_t thread_pointer)
{
    return main_top - pointer < thread_pointer - pointer ? main_top - pointer
                                                         : thread_pointer - pointer;
}

ABI_INLINE struct capture_stack_copy stack_copy_from(uint64_t pointer, uint64_t size)
{
    return (struct capture_stack_copy){pointer - CAPTURE_RED_ZONE,
                                       at_most(size, CAPTURE_STACK_MAX) + CAPTURE_RED_ZONE};
}

/*
 * The stack pointer that a signal interrupted, from the frame that the kernel built at the top of
 * an alternate stack, or 0. On x86-64 that frame ends where the vector registers begin and points
 * to them, but their size depends on the processor.
 */
ABI_INLINE uint64_t interrupted_stack_pointer(void *host, uint64_t top)
{
    enum {
        ALIGNMENT = 64,
        VECTOR_STATE_MIN = 512,
        VECTOR_STATE_MAX = 12288,
        BACK_TO_STATE_POINTER = 224,
        BACK_TO_STACK_POINTER = 288,
    };
    uint64_t state = (top - VECTOR_STATE_MIN) & ~(uint64_t)(ALIGNMENT - 1);
    for (int i = 0; i < VECTOR_STATE_MAX / ALIGNMENT; i++, state -= ALIGNMENT)
        if (host_pointer(host, state - BACK_TO_STATE_POINTER) == state)
            return host_pointer(host, state - BACK_TO_STACK_POINTER);
    return 0;
}
