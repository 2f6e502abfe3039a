/*
 * A hash table from any 64-bit key to a number or a pointer. A zeroed one is empty.
 *
 * Its entries are in the order of their insertion, except that the last takes the place of one that
 * is removed. So a walk depends neither on the seed nor on the keys, which may be addresses.
 */
#pragma once

#include "base/hash_index.h"

union map_value {
    uint64_t number;
    void *pointer; /* owned by the caller */
};

struct map_entry {
    uint64_t key;
    union map_value value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
    struct hash_index index;
};

void map_free(struct map *map);
/* The same for a map whose values are pointers from allocate(). */
void map_free_with_values(struct map *map);

/* NULL if the key is absent. The result holds until the map next changes. */
union map_value *map_find(const struct map *map, uint64_t key);
/* The key's value, which is zero if the key was absent. */
union map_value *map_insert(struct map *map, uint64_t key);
/* For a map of pointers. An absent key gets `size` zeroed bytes from allocate(). */
void *map_find_or_add(struct map *map, uint64_t key, size_t size);
/*
 * Numbers the keys from 0 in the order of their first call, which makes the map the index of a
 * vector: a key is new if its position is that vector's count. No key may be removed.
 */
uint32_t map_position(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);

static inline void *map_pointer(const struct map *map, uint64_t key)
{
    const union map_value *value = map_find(map, key);
    return value ? value->pointer : NULL;
}

/* The entry after `previous`, or the first for NULL. The map must not change during a walk. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

#define map_for_each(entry, map)                                                                   \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
