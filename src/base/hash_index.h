/*
 * Finds the rows of a table by hash, for interning. The caller keeps the rows and compares them:
 *
 *     hash_index_for_each (probe, &index, hash)
 *         if (same(&rows[probe.row], wanted))
 *             return probe.row;
 *     hash_index_add(&index, hash, new_row);
 *
 * A zeroed index is empty. Rows of one hash are found in the order in which they were added.
 *
 * The slot of a hash depends on a seed that differs in each run, so no input can be made to crowd
 * one place. A key of up to 64 bits can be its own hash. Longer ones go through seeded_mix() or
 * seeded_bytes(), since anyone can work out collisions of the functions in base/hash.h.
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

extern uint64_t hash_seeds[2];

/* Both halves of the whole product, so that each bit depends on all those of the factors. */
static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ __builtin_bswap64(__builtin_bswap64(a) * __builtin_bswap64(~b));
#endif
}

/* These two are only for an index: nothing that is stored or shown may depend on them. */
static inline uint64_t seeded_mix(uint64_t hash, uint64_t word)
{
    return folded_product(hash ^ hash_seeds[0], word ^ hash_seeds[1]);
}

uint64_t seeded_bytes(const void *bytes, size_t size);

void hash_index_free(struct hash_index *index);
struct hash_index hash_index_copy(const struct hash_index *index);
void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t row);
/* For these two, the row must have been added with that hash. */
void hash_index_remove(struct hash_index *index, uint64_t hash, uint32_t row);
void hash_index_renumber(struct hash_index *index, uint64_t hash, uint32_t row, uint32_t new_row);

static inline struct hash_probe hash_probe_for(uint64_t hash)
{
    /* One product leaves a pattern in the hashes of keys that count up. */
    uint32_t spread = (uint32_t)folded_product(seeded_mix(hash, 0), 0x9e3779b97f4a7c15);
    return (struct hash_probe){spread, spread, 0};
}

/* Starts to fetch what a look-up will need, in an index that is not empty. */
static inline void hash_index_prefetch(const struct hash_index *index, uint64_t hash)
{
    __builtin_prefetch(&index->slots[hash_probe_for(hash).position & (index->capacity - 1)]);
}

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
    for (struct hash_probe probe = hash_probe_for(wanted); hash_index_advance(index, &probe);)
