#include "heap/live/mappings.h"

#include "common/common.h"
#include "heap/base/thread.h"
#include "heap/base/wiped_memory.h"
#include "heap/live/records.h"

#include <sys/mman.h>

enum {
    /* The holder may have been stopped by a garbage collector, which may be the caller. */
    NAPS_MAX = 2500,
    SPINS_PER_NAP = 200,
};

struct mapping {
    uintptr_t start, end; /* 0 in a free slot */
    uint64_t count;
    uint32_t site;
};

struct table {
    atomic_bool is_locked;
    _Atomic uint32_t used;
    struct mapping slots[HEAP_MAPPING_SLOTS];
};

static struct table *table;

bool mappings_prepare(void)
{
    if (!table)
        table = wiped_memory_reserve(sizeof *table);
    return table;
}

void mappings_clear(void)
{
    wiped_memory_clear(table, sizeof *table);
}

void mappings_release(void)
{
    munmap(table, sizeof *table);
    table = NULL;
}

bool mappings_exist(void)
{
    return table->used;
}

bool mappings_lock(struct heap_memory *memory)
{
    for (int tries = 1; !self.holds_mappings && tries < NAPS_MAX * SPINS_PER_NAP &&
                        !(memory->facts & HEAP_MISSED_UNMAPPING);
         tries++) {
        self.holds_mappings = true;
        if (!table->is_locked && !atomic_exchange(&table->is_locked, true))
            return true;
        self.holds_mappings = false;
        if (tries % SPINS_PER_NAP == 0)
            nap();
    }
    memory->facts |= HEAP_MISSED_UNMAPPING;
    return false;
}

void mappings_unlock(void)
{
    table->is_locked = false;
    self.holds_mappings = false;
}

static uint32_t slot_of(const struct mapping *mapping)
{
    return HEAP_BLOCK_SLOTS + (uint32_t)(mapping - table->slots);
}

static uint64_t weight_of(const struct mapping *mapping)
{
    return (mapping->end - mapping->start) * mapping->count;
}

/* The block has no size if there was no room. */
static struct heap_block insert(struct heap_memory *memory, struct mapping mapping)
{
    struct mapping *place = table->slots;
    while (place < table->slots + table->used && place->end)
        place++;
    if (place == table->slots + HEAP_MAPPING_SLOTS) {
        memory->agent.lost++;
        return (struct heap_block){0};
    }
    table->used += place == table->slots + table->used;
    *place = mapping;
    sites_note_birth(mapping.site, weight_of(place));
    return record_new_block(memory, slot_of(place), mapping.end - mapping.start, mapping.count);
}

static void drop(struct mapping *mapping)
{
    sites_note_death(mapping->site, weight_of(mapping));
    *mapping = (struct mapping){0};
    while (table->used && !table->slots[table->used - 1].end)
        table->used--;
}

void mappings_add(struct heap_memory *memory, uintptr_t start, size_t size, struct pick pick)
{
    if (!mappings_lock(memory))
        return;
    /* What is still listed here was unmapped by a bare system call. */
    mappings_remove(memory, start, start + size);
    struct heap_block block =
        insert(memory, (struct mapping){start, start + size, pick.count, pick.site});
    if (block.size && !record_birth(memory, block))
        drop(&table->slots[block.slot - HEAP_BLOCK_SLOTS]);
    mappings_unlock();
}

bool mappings_overlap(uintptr_t start, uintptr_t end)
{
    for (const struct mapping *old = table->slots; old < table->slots + table->used; old++)
        if (old->start < end && start < old->end)
            return true;
    return false;
}

void mappings_remove(struct heap_memory *memory, uintptr_t start, uintptr_t end)
{
    for (struct mapping *old = table->slots; old < table->slots + table->used; old++) {
        if (old->start >= end || start >= old->end)
            continue;
        struct heap_block remnants[2] = {0};
        if (old->start < start)
            remnants[0] =
                insert(memory, (struct mapping){old->start, start, old->count, old->site});
        if (end < old->end)
            remnants[1] = insert(memory, (struct mapping){end, old->end, old->count, old->site});
        record_death(memory, slot_of(old), remnants);
        drop(old);
    }
}
