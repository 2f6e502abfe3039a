/*
 * The second stage of sampling, which picks the candidates whose stacks are taken.
 *
 * A *site* is a cheap guess at a call stack. Each has an interval of its own, so code that churns
 * through gigabytes does not crowd out a slow leak elsewhere. A wrong guess costs only precision:
 * every sample has its true stack, and weighs what it stands for.
 */
#pragma once

#include "abi/heap.h"

/* Where a hook was called from. */
struct call_point {
    uintptr_t return_address, stack_pointer;
};

#define CALL_POINT()                                                                               \
    ((struct call_point){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()})

struct pick {
    uint32_t site;
    uint64_t count;    /* of the blocks that it stands for; 0 if it is not sampled */
    uint64_t interval; /* of its site */
};

bool sites_prepare(void);
void sites_clear(void);
void sites_release(void);

/* `weight` is the candidate's, in bytes. */
struct pick sites_pick(struct heap_memory *memory, struct call_point point, size_t size,
                       uint64_t weight);
void sites_note_birth(uint32_t site, uint64_t weight);
void sites_note_death(uint32_t site, uint64_t weight);
