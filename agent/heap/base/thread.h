/* What each thread keeps. It is small, since a library that dlopen() loads has little room here. */
#pragma once

#include "abi/python_thread_cache.h"

enum {
    SIZE_CLASSES = 32
};

struct heap_thread {
    /* By size class: the bytes until the next candidate (sampling/countdown.h). */
    uint32_t countdowns[SIZE_CLASSES];
    uint8_t
        levels[SIZE_CLASSES]; /* log2 of the mean that each was drawn with; 0 before the first */
    /* It is inside an allocator's function or one of ours, whose own allocations do not count. */
    uint16_t nesting;
    bool met_nested; /* one of those has ended a countdown */
    bool holds_mappings;
    uint64_t random;
    uint64_t cpu_time; /* when it last told the budget, or 0 */
    struct python_thread_cache python;
};

extern __thread struct heap_thread self __attribute__((tls_model("initial-exec")));
