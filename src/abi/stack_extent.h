/* Which part of a thread's stack a sampler copies. */
#pragma once

#include "abi/capture.h"
#include "abi/signal_frame.h"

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
