#include "process/page_cache.h"

#include "base/memory.h"
#include "process/task_memory.h"

#include <string.h>

enum {
    LOWEST_MAPPING = 0x8000
};

void page_cache_reset(struct page_cache *cache, int32_t tid)
{
    cache->tid = tid;
    cache->next_slot = 0;
    memset(cache->addresses, 0, sizeof cache->addresses);
}

static const uint8_t *page_at(struct page_cache *cache, uint64_t address)
{
    /* Many a word that is tried as a pointer is a small number. */
    if (address < LOWEST_MAPPING)
        return NULL;
    if (cache->addresses[cache->latest_slot] == address)
        return cache->pages[cache->latest_slot];
    for (unsigned slot = 0; slot < CACHED_PAGES && slot < cache->next_slot; slot++)
        if (cache->addresses[slot] == address)
            return cache->pages[cache->latest_slot = slot];
    unsigned slot = cache->latest_slot = cache->next_slot++ % CACHED_PAGES;
    size_t size = read_task_memory(cache->tid, cache->pages[slot], CACHED_PAGE_SIZE, address);
    cache->addresses[slot] = size == CACHED_PAGE_SIZE ? address : 0;
    return cache->addresses[slot] ? cache->pages[slot] : NULL;
}

bool page_cache_read(struct page_cache *cache, void *copy, size_t size, uint64_t address)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % CACHED_PAGE_SIZE;
        part = min_u64(size - done, CACHED_PAGE_SIZE - offset);
        const uint8_t *page = page_at(cache, address + done - offset);
        if (!page)
            return false;
        memcpy((char *)copy + done, page + offset, part);
    }
    return true;
}
