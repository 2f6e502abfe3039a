/* The sampled anonymous mappings that are live. Unlike a block, one can be given back in parts. */
#pragma once

#include "heap/sampling/sites.h"

bool mappings_prepare(void);
void mappings_clear(void);
void mappings_release(void);

/* For the rest, the caller holds the connection. */

bool mappings_exist(void);
void mappings_add(struct heap_memory *memory, uintptr_t start, size_t size, struct pick pick);
/*
 * Around a call that may unmap something. The lock keeps another thread from adding a mapping at
 * the same place before this one is removed. If it cannot be had, that is noted, and false is
 * given.
 */
bool mappings_lock(struct heap_memory *memory);
void mappings_unlock(void);
/* With the lock. */
bool mappings_overlap(uintptr_t start, uintptr_t end);
void mappings_remove(struct heap_memory *memory, uintptr_t start, uintptr_t end);
