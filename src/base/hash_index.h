/*
 * Finds the rows of a table by hash, for interning. The caller keeps the rows and compares them:
 *
 *     hash_index_for_each (probe, &index, hash)
 *         if (same(&rows[probe.row], wanted))
 *             return probe.row;
 *     hash_index_add(&index, hash, new_row);
 *
 * A zeroed index is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint32_t hash;
    uint32_t row_plus_one;
};

struct hash_index {
    struct hash_slot *slots;
    size_t count, capacity;
};

struct hash_probe {
    uint32_t hash;
    uint32_t position;
    uint32_t row;
};

void hash_index_free(struct hash_index *index);
void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row);

static inline bool hash_index_advance(const struct hash_index *index, struct hash_probe *probe)
{
    while (index->count) {
        struct hash_slot slot = index->slots[probe->position++ & (index->capacity - 1)];
        if (!slot.row_plus_one)
            break;
        if (slot.hash == probe->hash) {
            probe->row = slot.row_plus_one - 1;
            return true;
        }
    }
    return false;
}

#define hash_index_for_each(probe, index, wanted)                                                  \
    for (struct hash_probe probe = {(uint32_t)(wanted), (uint32_t)(wanted), 0};                    \
         hash_index_advance(index, &probe);)
