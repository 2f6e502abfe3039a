/*
 * interrupted_stack_pointer(host, top) gives the stack pointer that a signal interrupted, from the
 * frame that the kernel built at the top of an alternate stack, or 0. The size of that frame
 * depends on the processor, so it is searched for.
 */
#pragma once

#include "abi/host.h"
#include "abi/machine.h"

#if defined(MACHINE_X86_64)

/* The frame ends where the vector registers begin, and points to them. */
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

#else

/* Of the kernel's struct ucontext. */
enum {
#ifdef MACHINE_AARCH64
    CONTEXT_SIZE_MIN = 4560,
    CONTEXT_GROWTH_MAX = 5120, /* for the longest SVE vectors */
    CONTEXT_STACK_POINTER = 432,
#else
    CONTEXT_SIZE_MIN = 744,
    CONTEXT_GROWTH_MAX = 64,
    CONTEXT_STACK_POINTER = 84,
#endif
    CONTEXT_ALIGNMENT = 2 * sizeof(void *),
    /* On 32-bit ARM, a handler without SA_SIGINFO gets these flags, and no uc_stack. */
    CONTEXT_WITHOUT_STACK = 0x5ac3c35a,
};

/* The context describes the very stack that it lies on. */
ABI_INLINE uint64_t interrupted_stack_pointer(void *host, uint64_t top)
{
    uint64_t context = (top - CONTEXT_SIZE_MIN) & ~(uint64_t)(CONTEXT_ALIGNMENT - 1);
    for (int i = 0; i <= CONTEXT_GROWTH_MAX / CONTEXT_ALIGNMENT; i++) {
        struct {
            uintptr_t flags, link, stack, stack_flags, stack_size;
        } head;
        if (!host_read(host, &head, sizeof head, context))
            return 0;
        if ((head.stack + head.stack_size == top && head.stack < context && !head.link) ||
            head.flags == CONTEXT_WITHOUT_STACK)
            return host_pointer(host, context + CONTEXT_STACK_POINTER);
        context -= CONTEXT_ALIGNMENT;
    }
    return 0;
}

#endif
