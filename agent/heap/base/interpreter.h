/* The functions of CPython that the hooks use. None of them runs Python code, or needs the GIL. */
#pragma once

#include "abi/heap.h"

/* PyMemAllocatorEx */
struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

/* PyObjectArenaAllocator */
struct python_arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

struct interpreter {
    void (*get_arena_allocator)(struct python_arena_allocator *allocator);
    void (*set_arena_allocator)(const struct python_arena_allocator *allocator);
    void (*get_allocator)(int domain, struct python_allocator *allocator);
    void (*set_allocator)(int domain, const struct python_allocator *allocator);
    int (*is_finalizing)(void);
    void *(*own_thread_state)(void);
    uintptr_t start, end; /* around its code */
    bool is_program;      /* the process ends when the interpreter does */
};

/* NULL until the one that the stackwell process has found has started, or if it exports too little.
 */
const struct interpreter *interpreter_find(struct heap_memory *memory);
/* What that has given before, or NULL. */
const struct interpreter *interpreter_known(void);
/* Before a library is unloaded, which may be the interpreter's. */
void interpreter_forget(void);
