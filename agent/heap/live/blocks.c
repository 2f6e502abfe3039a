#include "heap/live/blocks.h"

#include "heap/base/chance.h"
#include "heap/base/wiped_memory.h"
#include "heap/live/records.h"

#include <sys/mman.h>

/*
 * An address has a bucket in each of three levels, and takes the first free slot in them. Each
 * level is eight times as large as the one before, so that a small heap touches few pages.
 */
enum {
    BUCKET_SIZE = 8,
    FIRST_BUCKETS = 512,
    LEVELS = 3,
    COUNTER_MAX = 200, /* with room for threads that add at once */
    DETACHED = 1,      /* in place of an address */
};

struct table {
    _Atomic uintptr_t addresses[HEAP_BLOCK_SLOTS];
    struct {
        uint64_t weight;
        uint32_t site;
    } details[HEAP_BLOCK_SLOTS];
    _Atomic int levels_used;
};

_Atomic uint8_t block_counters[2][BLOCK_COUNTERS];
static struct table *table;

bool blocks_prepare(void)
{
    if (!table)
        table = wiped_memory_reserve(sizeof *table);
    return table;
}

void blocks_clear(void)
{
    wiped_memory_clear(table, sizeof *table);
    wiped_memory_clear((void *)block_counters, sizeof block_counters);
}

void blocks_release(void)
{
    munmap(table, sizeof *table);
    table = NULL;
}

/* Swaps the first slot that has `expected` in the block's buckets. */
static int32_t replace(const void *block, int levels, uintptr_t expected, uintptr_t wanted)
{
    uint64_t hash = mix_bits((uintptr_t)block);
    uint32_t first = 0;
    for (int level = 0; level < levels; level++) {
        uint32_t buckets = FIRST_BUCKETS << 3 * level;
        uint32_t start = first + (uint32_t)(hash >> 16 * level & (buckets - 1)) * BUCKET_SIZE;
        for (uint32_t slot = start; slot < start + BUCKET_SIZE; slot++) {
            uintptr_t found = table->addresses[slot];
            if (found != expected ||
                !atomic_compare_exchange_strong(&table->addresses[slot], &found, wanted))
                continue;
            for (int used = table->levels_used; used <= level;)
                atomic_compare_exchange_weak(&table->levels_used, &used, level + 1);
            return (int32_t)slot;
        }
        first += buckets * BUCKET_SIZE;
    }
    return NO_SLOT;
}

void blocks_add(struct heap_memory *memory, void *block, size_t size, struct pick pick)
{
    bool is_countable =
        *first_counter_of(block) < COUNTER_MAX && *second_counter_of(block) < COUNTER_MAX;
    int32_t slot = is_countable ? replace(block, LEVELS, 0, DETACHED) : NO_SLOT;
    if (slot == NO_SLOT) {
        memory->agent.lost++;
        return;
    }
    if (!record_birth(memory, record_new_block(memory, (uint32_t)slot, size, pick.count))) {
        table->addresses[slot] = 0;
        return;
    }
    table->details[slot].weight = size * pick.count;
    table->details[slot].site = pick.site;
    sites_note_birth(pick.site, size * pick.count);
    ++*first_counter_of(block);
    ++*second_counter_of(block);
    blocks_reattach(slot, block);
}

int32_t blocks_detach(const void *block)
{
    return (uintptr_t)block > DETACHED
               ? replace(block, table->levels_used, (uintptr_t)block, DETACHED)
               : NO_SLOT;
}

void blocks_bury(struct heap_memory *memory, int32_t slot, const void *block)
{
    record_death(memory, (uint32_t)slot, NULL);
    sites_note_death(table->details[slot].site, table->details[slot].weight);
    --*first_counter_of(block);
    --*second_counter_of(block);
    table->addresses[slot] = 0;
}

void blocks_reattach(int32_t slot, const void *block)
{
    table->addresses[slot] = (uintptr_t)block;
}
