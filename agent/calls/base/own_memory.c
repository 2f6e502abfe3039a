#include "calls/base/own_memory.h"

#include "calls/base/sandbox.h"
#include "common/common.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAGE_SIZE_MIN = 4096
};

_Atomic bool locks_new_mappings;

/* A mapping that grows keeps its flags. */
void *own_memory_reserve(size_t size)
{
    if (!locks_new_mappings || !sandbox_allows(SYS_munlock))
        return reserve_memory(size);
    void *seed = reserve_memory(PAGE_SIZE_MIN);
    if (!seed)
        return NULL;
    syscall(SYS_munlock, seed, PAGE_SIZE_MIN);
    void *memory = (void *)syscall(SYS_mremap, seed, PAGE_SIZE_MIN, size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        munmap(seed, PAGE_SIZE_MIN);
    return memory == MAP_FAILED ? NULL : memory;
}
