#include "base/string_pool.h"

#include <string.h>

void string_pool_free(struct string_pool *pool)
{
    arena_free(&pool->arena);
    vector_free(&pool->strings);
    hash_index_free(&pool->index);
}

static inline uint32_t position_of(struct string_pool *pool, const char *text, size_t length)
{
    uint64_t hash = seeded_bytes(text, length);
    hash_index_for_each (probe, &pool->index, hash) {
        const char *known = pool->strings.items[probe.row];
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return probe.row;
    }
    const char *copy = arena_copy(&pool->arena, text, length);
    hash_index_add(&pool->index, hash, (uint32_t)pool->strings.count);
    vector_push(&pool->strings, copy);
    return (uint32_t)pool->strings.count - 1;
}

uint32_t string_pool_position(struct string_pool *pool, const char *text)
{
    return position_of(pool, text, strlen(text));
}

const char *string_pool_add(struct string_pool *pool, const char *text, size_t length)
{
    uint32_t position = position_of(pool, text, strnlen(text, length));
    return pool->strings.items[position];
}

const char *string_pool_intern(struct string_pool *pool, const char *text)
{
    return text ? string_pool_add(pool, text, strlen(text)) : string_pool_add(pool, "", 0);
}
