/* What every hook does beyond its fast path. All of these keep errno. */
#pragma once

#include "heap/live/blocks.h"
#include "heap/sampling/countdown.h"

/* After an allocation for which countdown_passes() was false. `block` is NULL if that has failed.
 */
void sample_block(void *block, size_t size);
void sample_mapping(void *start, size_t size);
/* Before a block for which block_may_be_sampled() is true is freed. */
void bury_block(const void *block);

struct resize {
    struct heap_memory
        *memory; /* NULL if the block is not sampled, and resize_end() is not needed */
    int32_t slot;
};

/* Around realloc(), which frees the block only if it succeeds. */
struct resize resize_begin(const void *block);
void resize_end(struct resize resize, const void *block, bool is_freed);

/* The shared memory, as from connection_hold(), or NULL if nothing is being recorded. */
struct heap_memory *heap_hold(void);
/* A session begins, or a forked child's does. */
void sampling_begin(void);

/* The trigger defines these two. The first is false while the C library must not be called. */
bool before_candidate(bool is_mapping);
void after_sample(struct heap_memory *memory);

/* One allocator's function may call another's, and only the outermost counts. */
#define NESTED(call)                                                                               \
    ({                                                                                             \
        self.nesting++;                                                                            \
        __auto_type nested_result = (call);                                                        \
        self.nesting--;                                                                            \
        nested_result;                                                                             \
    })

ABI_INLINE void *allocated(void *block, size_t size)
{
    if (!countdown_passes(size))
        sample_block(block, size);
    return block;
}

ABI_INLINE void before_free(const void *block)
{
    if (block_may_be_sampled(block))
        bury_block(block);
}

/* `call` gives the new block. With `frees_at_zero`, a NULL for a size of 0 is no failure. */
#define RESIZED(block, size, frees_at_zero, call)                                                  \
    ({                                                                                             \
        struct resize resize =                                                                     \
            block_may_be_sampled(block) ? resize_begin(block) : (struct resize){0};                \
        void *resized = NESTED(call);                                                              \
        if (resize.memory)                                                                         \
            resize_end(resize, block, resized || ((frees_at_zero) && !(size)));                    \
        allocated(resized, size);                                                                  \
    })

/* SIZE_MAX if it overflows. */
ABI_INLINE size_t product_of(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}
