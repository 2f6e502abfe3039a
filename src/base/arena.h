/* Memory that never moves and is released all at once. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t used, capacity; /* of the newest block */
};

void arena_free(struct arena *arena);

/* Zeroed, and aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL, so it also serves for text. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size)
    __attribute__((returns_nonnull));
