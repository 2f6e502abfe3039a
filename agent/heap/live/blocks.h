/*
 * The sampled blocks that are live, by address. No function here locks.
 *
 * Every free() has to ask whether its block is one of them. Two arrays of counters, indexed by
 * different hashes of the address, answer no for nearly all. Only the rest reach the exact table.
 */
#pragma once

#include "heap/sampling/sites.h"

enum {
    BLOCK_COUNTERS = 1 << 18,
    NO_SLOT = -1,
};

extern _Atomic uint8_t block_counters[2][BLOCK_COUNTERS] __attribute__((visibility("hidden")));

/* Neighbours share a cache line, and large blocks, which all start a page, are still spread. */
ABI_INLINE _Atomic uint8_t *first_counter_of(const void *block)
{
    return &block_counters[0][((uintptr_t)block / 16 + ((uintptr_t)block >> 22)) % BLOCK_COUNTERS];
}

ABI_INLINE _Atomic uint8_t *second_counter_of(const void *block)
{
    return &block_counters[1][(uint32_t)((uintptr_t)block / 8) * 0x9e3779b1U >> 14];
}

ABI_INLINE bool block_may_be_sampled(const void *block)
{
    return __builtin_expect(atomic_load_explicit(first_counter_of(block), memory_order_relaxed),
                            0) &&
           atomic_load_explicit(second_counter_of(block), memory_order_relaxed);
}

bool blocks_prepare(void);
void blocks_clear(void);
void blocks_release(void);

/* For the rest, the caller holds the connection. */

void blocks_add(struct heap_memory *memory, void *block, size_t size, struct pick pick);
/*
 * Takes a block out of sight, which must be done before the allocator can give its address to
 * another thread. Gives its slot for one of the two functions below, or NO_SLOT.
 */
int32_t blocks_detach(const void *block);
void blocks_bury(struct heap_memory *memory, int32_t slot, const void *block);
void blocks_reattach(int32_t slot, const void *block);
