#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    WORTHWHILE_SIZE = 128 << 10
};

/* It fails before Linux 5.14, and then the pages come one by one. */
void pages_prefault(void *memory, size_t size)
{
    if (size < WORTHWHILE_SIZE)
        return;
    size_t page_size = (size_t)getpagesize();
    size_t skipped = -(uintptr_t)memory % page_size;
    madvise((char *)memory + skipped, (size - skipped) / page_size * page_size,
            MADV_POPULATE_WRITE);
}
