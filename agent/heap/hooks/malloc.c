/* The allocation functions of standard C, POSIX and glibc. */
#include "common/common.h"
#include "heap/hooks/allocator.h"
#include "heap/hooks/sampling.h"

#include <malloc.h>
#include <stdlib.h>

static void first_free(void *block);

static __typeof__(malloc) *real_malloc, *real_valloc, *real_pvalloc;
static __typeof__(calloc) *real_calloc, *real_aligned_alloc, *real_memalign;
static __typeof__(realloc) *real_realloc;
static __typeof__(posix_memalign) *real_posix_memalign;
static __typeof__(free) *real_free = first_free;
static __typeof__(reallocarray) *real_reallocarray;

static void first_free(void *block)
{
    allocator_find();
    real_free(block);
}

/* An allocator in the program may leave us some functions, but we would not see its free(). */
ABI_INLINE void *counted(void *block, size_t size)
{
    return allocator_is_static ? block : allocated(block, size);
}

static __attribute__((noinline)) void *malloc_and_sample(size_t size)
{
    void *block = NESTED(REAL(malloc)(size));
    sample_block(block, size);
    return block;
}

static __attribute__((noinline)) void bury_and_free(void *block)
{
    bury_block(block);
    real_free(block);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

/* No countdown runs before the real functions have been found. */
EXPORTED void *malloc(size_t size)
{
    return countdown_passes(size) ? real_malloc(size) : malloc_and_sample(size);
}

EXPORTED void free(void *block)
{
    if (block_may_be_sampled(block))
        bury_and_free(block);
    else
        real_free(block);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return counted(NESTED(REAL(calloc)(count, size)), product_of(count, size));
}

EXPORTED void *realloc(void *block, size_t size)
{
    return RESIZED(block, size, true, REAL(realloc)(block, size));
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    if (allocator_is_static)
        return real_reallocarray(block, count, size);
    size_t total = product_of(count, size);
    return RESIZED(block, total, true,
                   REAL(reallocarray) ? real_reallocarray(block, count, size)
                                      : real_realloc(block, total));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return counted(NESTED(REAL(aligned_alloc)(alignment, size)), size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return counted(NESTED(REAL(memalign)(alignment, size)), size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int result = NESTED(REAL(posix_memalign)(block, alignment, size));
    counted(result ? NULL : *block, size);
    return result;
}

EXPORTED void *valloc(size_t size)
{
    return counted(NESTED(REAL(valloc)(size)), size);
}

/* musl has none. */
EXPORTED void *pvalloc(size_t size)
{
    return counted(NESTED((REAL(pvalloc) ?: real_valloc)(size)), size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#define HOOK(function)                                                                             \
    {                                                                                              \
#function, function, (void **)&real_##function                                             \
    }

const struct hook malloc_hooks[] = {
    HOOK(free),
    HOOK(calloc),
    HOOK(realloc),
    HOOK(reallocarray),
    HOOK(aligned_alloc),
    HOOK(memalign),
    HOOK(posix_memalign),
    HOOK(valloc),
    HOOK(pvalloc),
    HOOK(malloc),
    {0},
};
