#include "base/arena.h"

#include "base/memory.h"
#include "base/pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 8,
    SMALLEST_BLOCK = 1024,
    LARGEST_BLOCK = 256 * 1024,
};

struct arena_block {
    struct arena_block *older;
    _Alignas(ALIGNMENT) char bytes[];
};

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->newest || size > arena->capacity - arena->used) {
        size_t usual = min_u64(max_u64(arena->capacity * 2, SMALLEST_BLOCK), LARGEST_BLOCK);
        arena->capacity = max_u64(size, usual);
        struct arena_block *block = allocate(1, sizeof *block + arena->capacity);
        block->older = arena->newest;
        arena->newest = block;
        arena->used = 0;
    }
    arena->used += size;
    return arena->newest->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    pages_prefault(copy, size);
    return size ? memcpy(copy, bytes, size) : copy;
}
