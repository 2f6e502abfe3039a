#include "base/string_pool.h"

#include <string.h>

void string_pool_free(struct string_pool *pool)
{
    arena_free(&pool->arena);
    vector_free(&pool->strings);
    hash_index_free(&pool->index);
}

static inline bool is_text(const char *known, const char *text, size_t length)
{
    return strncmp(known, text, length) == 0 && known[length] == '\0';
}

static inline uint32_t position_of(struct string_pool *pool, const char *text, size_t length,
                                   uint64_t hash)
{
    hash_index_for_each (probe, &pool->index, hash)
        if (is_text(pool->strings.items[probe.row], text, length))
            return probe.row;
    const char *copy = arena_copy(&pool->arena, text, length);
    hash_index_add(&pool->index, hash, (uint32_t)pool->strings.count);
    vector_push(&pool->strings, copy);
    return (uint32_t)pool->strings.count - 1;
}

uint32_t string_pool_position(struct string_pool *pool, const char *text)
{
    size_t length = strlen(text);
    return position_of(pool, text, length, seeded_bytes(text, length));
}

void string_pool_find_all(struct string_pool *pool, struct pooled_text *texts, size_t count)
{
    if (!count)
        return;
    struct pooled_text *end = texts + count;
    for (struct pooled_text *each = texts; each < end; each++) {
        each->hash = seeded_bytes(each->text, each->length);
        if (pool->index.count)
            hash_index_prefetch(&pool->index, each->hash);
    }
    for (struct pooled_text *each = texts; each < end; each++) {
        struct hash_probe probe = hash_probe_for(each->hash);
        each->position = hash_index_advance(&pool->index, &probe) ? probe.row : UINT32_MAX;
    }
    for (struct pooled_text *each = texts; each < end; each++)
        if (each->position != UINT32_MAX)
            __builtin_prefetch(pool->strings.items[each->position]);
    for (struct pooled_text *each = texts; each < end; each++)
        if (each->position == UINT32_MAX ||
            !is_text(pool->strings.items[each->position], each->text, each->length))
            each->position = position_of(pool, each->text, each->length, each->hash);
}

const char *string_pool_add(struct string_pool *pool, const char *text, size_t length)
{
    length = strnlen(text, length);
    uint32_t position = position_of(pool, text, length, seeded_bytes(text, length));
    return pool->strings.items[position];
}

const char *string_pool_intern(struct string_pool *pool, const char *text)
{
    uint32_t position = string_pool_position(pool, text ?: "");
    return pool->strings.items[position];
}
