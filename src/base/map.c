#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

#include <stdlib.h>

void map_free(struct map *map)
{
    free(map->entries);
    free(map->used);
    *map = (struct map){0};
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

/* The slot that holds the key, or else the free one where it belongs. */
static size_t slot_of(const struct map *map, uint64_t key)
{
    size_t slot = home_of(map, key);
    while (map->used[slot] && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return slot;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = allocate(map->capacity, sizeof *map->entries);
    map->used = allocate(map->capacity, sizeof *map->used);
    map_for_each (entry, &old) {
        size_t slot = slot_of(map, entry->key);
        map->used[slot] = true;
        map->entries[slot] = *entry;
    }
    map_free(&old);
}

union map_value *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t slot = slot_of(map, key);
    return map->used[slot] ? &map->entries[slot].value : NULL;
}

union map_value *map_insert(struct map *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    size_t slot = slot_of(map, key);
    if (!map->used[slot]) {
        map->used[slot] = true;
        map->entries[slot] = (struct map_entry){.key = key};
        map->count++;
    }
    return &map->entries[slot].value;
}

void *map_find_or_add(struct map *map, uint64_t key, size_t size)
{
    union map_value *value = map_insert(map, key);
    return value->pointer = value->pointer ?: allocate(1, size);
}

uint32_t map_position(struct map *map, uint64_t key)
{
    size_t count = map->count;
    union map_value *value = map_insert(map, key);
    if (map->count > count)
        value->number = count;
    return (uint32_t)value->number;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    /* Later entries of the run move into the hole, so that no look-up stops short of them. */
    size_t mask = map->capacity - 1;
    size_t hole = slot_of(map, key);
    for (size_t slot = (hole + 1) & mask; map->used[slot]; slot = (slot + 1) & mask) {
        size_t home = home_of(map, map->entries[slot].key);
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->used[hole] = false;
    map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t slot = previous ? (size_t)(previous - map->entries) + 1 : 0;
    for (; slot < map->capacity; slot++)
        if (map->used[slot])
            return &map->entries[slot];
    return NULL;
}

void map_free_with_values(struct map *map)
{
    map_for_each (entry, map)
        free(entry->value.pointer);
    map_free(map);
}
