/*
 * The first stage of sampling. Each thread counts bytes down from an exponentially distributed
 * distance, and the allocation that reaches zero is a *candidate*. So every byte has the same
 * chance, whatever came before it. Each power of two of sizes has its own countdown, so that a
 * stream of large buffers does not lower the rate for small objects.
 */
#pragma once

#include "heap/base/thread.h"

ABI_INLINE unsigned size_class_of(size_t size)
{
    return (unsigned)(8 * sizeof size - 1 - (unsigned)__builtin_clzl(size | 1)) % SIZE_CLASSES;
}

/* The fast path of every hook. If it gives false, the hook goes on to hooks/sampling.h. */
ABI_INLINE bool countdown_passes(size_t size)
{
    uint32_t *left = &self.countdowns[size_class_of(size)];
    if (__builtin_expect(size >= *left, false))
        return false;
    *left -= (uint32_t)size;
    return true;
}

/* Starts it anew, with a mean of at most `interval` bytes. */
void countdown_restart(unsigned size_class, uint64_t interval);
/* The bytes that a candidate stands for: its size over its chance. Ask before the restart. */
uint64_t countdown_weight(size_t size);
