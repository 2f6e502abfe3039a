#include "base/hash_index.h"

#include "base/memory.h"

#include <stdlib.h>

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

static void place(struct hash_index *index, struct hash_slot slot)
{
    size_t position = slot.hash & (index->capacity - 1);
    while (index->slots[position].row_plus_one)
        position = (position + 1) & (index->capacity - 1);
    index->slots[position] = slot;
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row)
{
    if (index->count >= index->capacity / 4 * 3) {
        struct hash_index old = *index;
        index->capacity = old.capacity ? old.capacity * 2 : 64;
        index->slots = allocate(index->capacity, sizeof *index->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].row_plus_one)
                place(index, old.slots[i]);
        hash_index_free(&old);
    }
    place(index, (struct hash_slot){(uint32_t)hash, row + 1});
    index->count++;
}
