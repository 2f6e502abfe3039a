#include "base/hash_index.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/pages.h"

#include <stdlib.h>
#include <sys/auxv.h>

uint64_t hash_seeds[2];

/* The kernel gives each program 16 random bytes. libc has made its own secrets of each half. */
__attribute__((constructor)) static void choose_seeds(void)
{
    hash_seeds[0] = hash_bytes((const void *)getauxval(AT_RANDOM), 16);
    hash_seeds[1] = hash_mix(hash_seeds[0], 1);
}

static uint64_t load(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The last words overlap the earlier ones, so the size has to count too. */
uint64_t seeded_bytes(const void *bytes, size_t size)
{
    const char *next = bytes;
    const char *end = next + size;
    uint64_t hash = seeded_mix(size, 0);
    if (size < 4)
        return size ? seeded_mix(hash, load(next, 1) << 16 | load(next + size / 2, 1) << 8 |
                                           load(end - 1, 1))
                    : hash;
    if (size < 8)
        return seeded_mix(hash, load(next, 4) << 32 | load(end - 4, 4));
    for (; end - next > 16; next += 16)
        hash = seeded_mix(hash ^ load(next, 8), load(next + 8, 8));
    return seeded_mix(hash ^ load(size > 16 ? end - 16 : next, 8), load(end - 8, 8));
}

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

struct hash_index hash_index_copy(const struct hash_index *index)
{
    return (struct hash_index){copy_bytes(index->slots, index->capacity * sizeof *index->slots),
                               index->count, index->capacity};
}

/* The slot that has the row, or for 0 the first free one. */
static size_t find_slot(const struct hash_index *index, uint32_t hash, uint32_t row_plus_one)
{
    size_t position = hash & (index->capacity - 1);
    while (index->slots[position].row_plus_one != row_plus_one)
        position = (position + 1) & (index->capacity - 1);
    return position;
}

static void grow(struct hash_index *index)
{
    struct hash_index old = *index;
    index->capacity = old.capacity ? old.capacity * 2 : 16;
    index->slots = allocate(index->capacity, sizeof *index->slots);
    pages_prefault(index->slots, index->capacity * sizeof *index->slots);
    /* From a free slot on, so that a run that wraps around keeps its order. */
    size_t start = old.capacity ? find_slot(&old, 0, 0) : 0;
    for (size_t i = 0; i < old.capacity; i++) {
        struct hash_slot slot = old.slots[(start + i) & (old.capacity - 1)];
        if (slot.row_plus_one)
            index->slots[find_slot(index, slot.hash, 0)] = slot;
    }
    hash_index_free(&old);
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row)
{
    if (index->count >= index->capacity / 4 * 3)
        grow(index);
    struct hash_slot slot = {hash_probe_for(hash).hash, row + 1};
    index->slots[find_slot(index, slot.hash, 0)] = slot;
    index->count++;
}

void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t row)
{
    /* Later slots of the run move into the hole, so that no look-up stops short of them. */
    struct hash_slot *slots = index->slots;
    size_t mask = index->capacity - 1;
    size_t hole = find_slot(index, hash_probe_for(hash).hash, row + 1);
    for (size_t next = (hole + 1) & mask; slots[next].row_plus_one; next = (next + 1) & mask) {
        if (((next - slots[next].hash) & mask) >= ((next - hole) & mask)) {
            slots[hole] = slots[next];
            hole = next;
        }
    }
    slots[hole] = (struct hash_slot){0};
    index->count--;
}

void hash_index_renumber(struct hash_index *index, uint64_t hash, uint32_t row, uint32_t new_row)
{
    index->slots[find_slot(index, hash_probe_for(hash).hash, row + 1)].row_plus_one = new_row + 1;
}
