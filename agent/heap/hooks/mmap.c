/*
 * The anonymous, writable mappings that the program makes itself. Those of an allocator are left
 * out, since their blocks are counted.
 */
#include "common/common.h"
#include "heap/base/peek.h"
#include "heap/hooks/allocator.h"
#include "heap/hooks/sampling.h"
#include "heap/live/mappings.h"
#include "sampler/base/connection.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* By these names, since the headers turn some into others. mremap() is variadic in libc. */
EXPORTED void *own_mmap(void *place, size_t size, int protection, int flags, int file,
                        long offset) __asm__("mmap");
EXPORTED void *own_mmap64(void *place, size_t size, int protection, int flags, int file,
                          int64_t offset) __asm__("mmap64");
EXPORTED int own_munmap(void *start, size_t size) __asm__("munmap");
EXPORTED void *own_mremap(void *start, size_t size, size_t new_size, int flags,
                          void *place) __asm__("mremap");

static __typeof__(own_mmap) *real_mmap;
static __typeof__(own_mmap64) *real_mmap64;
static __typeof__(own_munmap) *real_munmap;
static __typeof__(mremap) *real_mremap;

enum {
    REMEMBERED_STARTS = 1021
};

/* mremap() does not say what it moves. These are the starts of recent mappings that count. */
static volatile uintptr_t starts[REMEMBERED_STARTS];

static void remember(const void *start, bool counts)
{
    volatile uintptr_t *place = &starts[(uintptr_t)start % REMEMBERED_STARTS];
    if (counts || *place == (uintptr_t)start)
        *place = counts ? (uintptr_t)start : 0;
}

static size_t in_whole_pages(size_t size)
{
    return size + -size % (size_t)getpagesize();
}

/* A call that may unmap a range. */
struct unmapping {
    struct heap_memory *memory; /* set while it holds the lock, for a range with sampled mappings */
    uintptr_t start, end;
};

static struct unmapping unmapping_begin(void *start, size_t size, uintptr_t caller)
{
    struct unmapping unmapping = {NULL, (uintptr_t)start, (uintptr_t)start + in_whole_pages(size)};
    peek_forget(unmapping.start, unmapping.end);
    struct heap_memory *memory = allocator_owns(caller) ? NULL : heap_hold();
    if (!memory)
        return unmapping;
    int saved = errno;
    if (mappings_exist() && mappings_lock(memory)) {
        if (mappings_overlap(unmapping.start, unmapping.end))
            unmapping.memory = memory;
        else
            mappings_unlock();
    }
    if (!unmapping.memory)
        connection_release();
    errno = saved;
    return unmapping;
}

static void unmapping_end(struct unmapping unmapping, bool has_succeeded)
{
    if (!unmapping.memory)
        return;
    if (has_succeeded)
        mappings_remove(unmapping.memory, unmapping.start, unmapping.end);
    mappings_unlock();
    connection_release();
}

ABI_INLINE void *mapped(void *start, size_t size, bool counts)
{
    if (start == MAP_FAILED)
        return start;
    remember(start, counts);
    if (counts && !countdown_passes(in_whole_pages(size)))
        sample_mapping(start, in_whole_pages(size));
    return start;
}

ABI_INLINE void *map(void *place, size_t size, int protection, int flags, int file, int64_t offset,
                     bool is_wide)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    struct unmapping replaced =
        flags & MAP_FIXED ? unmapping_begin(place, size, caller) : (struct unmapping){0};
    void *start = is_wide && REAL(mmap64)
                      ? real_mmap64(place, size, protection, flags, file, offset)
                      : REAL(mmap)(place, size, protection, flags, file, (long)offset);
    unmapping_end(replaced, start != MAP_FAILED);
    return mapped(start, size,
                  flags & MAP_ANONYMOUS && protection & PROT_WRITE && !self.nesting &&
                      !allocator_owns(caller));
}

void *own_mmap(void *place, size_t size, int protection, int flags, int file, long offset)
{
    return map(place, size, protection, flags, file, offset, false);
}

void *own_mmap64(void *place, size_t size, int protection, int flags, int file, int64_t offset)
{
    return map(place, size, protection, flags, file, offset, true);
}

int own_munmap(void *start, size_t size)
{
    struct unmapping unmapping =
        unmapping_begin(start, size, (uintptr_t)__builtin_return_address(0));
    int result = REAL(munmap)(start, size);
    unmapping_end(unmapping, result == 0);
    return result;
}

void *own_mremap(void *start, size_t size, size_t new_size, int flags, void *place)
{
    struct unmapping unmapping =
        unmapping_begin(start, size, (uintptr_t)__builtin_return_address(0));
    void *moved = REAL(mremap)(start, size, new_size, flags, place);
    unmapping_end(unmapping, moved != MAP_FAILED);
    return mapped(moved, new_size,
                  unmapping.memory ||
                      starts[(uintptr_t)start % REMEMBERED_STARTS] == (uintptr_t)start);
}

const struct hook mmap_hooks[] = {
    {"munmap", own_munmap, (void **)&real_munmap},
    {"mremap", own_mremap, (void **)&real_mremap},
    {"mmap", own_mmap, (void **)&real_mmap},
    {"mmap64", own_mmap64, (void **)&real_mmap64},
    {0},
};
