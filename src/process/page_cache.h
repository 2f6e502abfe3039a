/*
 * Reads another process's memory a page at a time. A read costs about the same for a page as for a
 * word, and objects lie close together.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CACHED_PAGE_SIZE = 4096,
    CACHED_PAGES = 64,
};

struct page_cache {
    int32_t tid;
    unsigned next_slot, latest_slot;
    uint64_t addresses[CACHED_PAGES];
    uint8_t pages[CACHED_PAGES][CACHED_PAGE_SIZE];
};

/* Forgets what has been read. From now on it reads the memory of this thread's process. */
void page_cache_reset(struct page_cache *cache, int32_t tid);
/* False unless all of it is readable. */
bool page_cache_read(struct page_cache *cache, void *copy, size_t size, uint64_t address);
