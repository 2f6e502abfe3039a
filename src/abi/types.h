/* What the headers of this folder need, with no C library: they also compile for BPF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ABI_INLINE static inline __attribute__((always_inline, unused))

/*
 * `value`, or `limit` if that is less. The empty assembly keeps the compiler from testing one
 * copy of the value and using another, which the BPF verifier could not follow.
 */
ABI_INLINE uint64_t at_most(uint64_t value, uint64_t limit)
{
    __asm__ volatile("" : "+r"(value));
    if (value > limit)
        value = limit;
    __asm__ volatile("" : "+r"(value));
    return value;
}
