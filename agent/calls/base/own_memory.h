/* Keeps the hooks' address space out of what mlockall() locks, and so out of its limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct own_range {
    uintptr_t start, end;
};

/* As reserve_memory(), but never locked. */
void *own_memory_reserve(size_t size);
/* Whether the program has called mlockall() with MCL_FUTURE. */
extern _Atomic bool locks_new_mappings;
