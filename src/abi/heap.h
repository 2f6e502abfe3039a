/*
 * What the heap's library adds to the agent's protocol (agent.h).
 *
 * A sampled block has a slot, from its birth to its death. A slot's state goes up by one at each of
 * the two, so it is odd while the block lives. The states are the truth, and the records only give
 * the times and the stacks. So a death whose record did not fit into the ring is still found.
 */
#pragma once

#include "abi/agent.h"

/* Its value is an invitation, as for AGENT_VARIABLE. */
#define HEAP_VARIABLE "STACKWELL_HEAP"
#define HEAP_LIBRARY "libstackwell-heap.so"

enum {
    HEAP_BLOCK_SLOTS = 8 * (512 + 4096 + 32768),
    HEAP_MAPPING_SLOTS = 4096, /* these follow the others */
    HEAP_SLOTS = HEAP_BLOCK_SLOTS + HEAP_MAPPING_SLOTS,
    HEAP_SIZES_SIZE = 96,
    HEAP_CODE_BITS = 1 << 18,
    HEAP_CODE_GRANULE = 1 << 16,
};

/* They follow those of enum record_kind. */
enum heap_record_kind {
    RECORD_BIRTH = 16,
    RECORD_DEATH = 17,
    /* Python has begun to take itself apart. What is live now is what the program has left. */
    RECORD_HEAP_END = 18,
};

/* It stands for `count` blocks of `size` bytes. */
struct heap_block {
    uint32_t slot, state;
    uint64_t size, count;
};

/* The capture record of the allocation follows. */
struct birth_record {
    uint32_t kind, unused;
    uint64_t time; /* in the same place as in a capture record */
    struct heap_block block;
};

/* Also for RECORD_HEAP_END, which has only a time. */
struct death_record {
    uint32_t kind, slot;
    uint64_t time;
    uint32_t state, unused;        /* the one that the block was born with */
    struct heap_block remnants[2]; /* what is left of a mapping; a size of 0 for none */
};

/* What the library cannot see in this process. */
enum heap_fact {
    HEAP_STATIC_ALLOCATOR = 1, /* the program itself defines malloc() */
    HEAP_PYTHON_UNHOOKED = 2,  /* its interpreter does not export PyMem_SetAllocator() */
    HEAP_NOT_REDIRECTED = 4,   /* the loader's tables could not be changed */
    HEAP_MISSED_UNMAPPING = 8,
};

struct heap_memory {
    struct agent_memory agent;

    /* Written by the agent. */
    _Atomic uint32_t facts;
    _Atomic uint32_t unsent_deaths;
    _Atomic uint32_t
        unwrappings;            /* Python has dropped our hooks for a while, so frees were missed */
    _Atomic uint64_t exited_at; /* when it called exit() or _exit(), or 0 */
    char last_sizes[HEAP_SIZES_SIZE]; /* its /proc/self/statm as its recording ends, or "" */
    _Atomic uint16_t states[HEAP_SLOTS];

    /* Written by the stackwell process: a bit for each granule that has had code. Many share one.
     */
    _Alignas(64) uint8_t code[HEAP_CODE_BITS / 8];
};

ABI_INLINE uint32_t heap_code_bit(uint64_t address)
{
    uint64_t granule = address / HEAP_CODE_GRANULE;
    return (uint32_t)((granule ^ granule / HEAP_CODE_BITS) % HEAP_CODE_BITS);
}
