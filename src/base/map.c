#include "base/map.h"

#include "base/vector.h"

void map_free(struct map *map)
{
    free(map->entries);
    hash_index_free(&map->index);
    *map = (struct map){0};
}

union map_value *map_find(const struct map *map, uint64_t key)
{
    hash_index_for_each (probe, &map->index, key)
        if (map->entries[probe.row].key == key)
            return &map->entries[probe.row].value;
    return NULL;
}

union map_value *map_insert(struct map *map, uint64_t key)
{
    union map_value *known = map_find(map, key);
    if (known)
        return known;
    hash_index_add(&map->index, key, (uint32_t)map->count);
    map->entries = vector_grown(map->entries, sizeof *map->entries, map->count + 1, &map->capacity);
    map->entries[map->count] = (struct map_entry){.key = key};
    return &map->entries[map->count++].value;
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
    union map_value *value = map_find(map, key);
    if (!value)
        return;
    uint32_t row = (uint32_t)(CONTAINER_OF(value, struct map_entry, value) - map->entries);
    uint32_t last = (uint32_t)--map->count;
    hash_index_remove(&map->index, key, row);
    if (row == last)
        return;
    map->entries[row] = map->entries[last];
    hash_index_renumber(&map->index, map->entries[row].key, last, row);
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t row = previous ? (size_t)(previous - map->entries) + 1 : 0;
    return row < map->count ? &map->entries[row] : NULL;
}

void map_free_with_values(struct map *map)
{
    map_for_each (entry, map)
        free(entry->value.pointer);
    map_free(map);
}
