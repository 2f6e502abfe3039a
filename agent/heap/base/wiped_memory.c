#include "heap/base/wiped_memory.h"

#include "common/common.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *wiped_memory_reserve(size_t size)
{
    void *memory = reserve_memory(size);
    if (memory) {
        madvise(memory, size, MADV_WIPEONFORK);
        madvise(memory, size, MADV_NOHUGEPAGE);
    }
    return memory;
}

void wiped_memory_clear(void *memory, size_t size)
{
    if (!memory)
        return;
    size_t page = (size_t)getpagesize();
    size_t before = -(uintptr_t)memory % page;
    size_t whole = (size - before) / page * page;
    memset(memory, 0, before);
    if (madvise((char *)memory + before, whole, MADV_DONTNEED) != 0)
        whole = 0;
    memset((char *)memory + before + whole, 0, size - before - whole);
}
