/*
 * Finds the allocator that the program would use without us, and gets its calls to our hooks.
 *
 * As a preload, the library exports the standard functions. Whatever that does not reach is
 * redirected (common/got_patching.h): everything in a region, an allocator that is preloaded
 * before us, and the functions that only some allocators have, whose presence programs test for.
 */
#pragma once

#include "abi/heap.h"

struct hook {
    const char *name;
    void *own;
    void **real;
};

/* A table of hooks ends with a zeroed row. */
extern const struct hook malloc_hooks[], mmap_hooks[], extension_hooks[], operator_new_hooks[];

/* Fills in the real functions of the first two tables. It neither locks nor allocates. */
void allocator_find(void);
/* Uses the loader. Gives bits of enum heap_fact. */
uint32_t allocator_redirect(void);

/* The program itself defines malloc(). Known after allocator_redirect(). */
extern bool allocator_is_static __attribute__((visibility("hidden")));

bool allocator_is_preloaded(void);
/* Whether the code at this address is the allocator's, or ours. */
bool allocator_owns(uintptr_t address);

/* A standard function may be called before any constructor. */
#define REAL(function)                                                                             \
    (__builtin_expect(!real_##function, false) ? allocator_find() : (void)0, real_##function)
