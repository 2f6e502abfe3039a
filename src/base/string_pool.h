/*
 * Interned strings: equal texts get the same pointer, which lives as long as the pool.
 * A zeroed pool is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/hash_index.h"
#include "base/vector.h"

struct string_pool {
    struct arena arena;
    VECTOR(const char *) strings;
    struct hash_index index;
};

void string_pool_free(struct string_pool *pool);

/* Takes at most `length` bytes, and stops at a NUL. */
const char *string_pool_add(struct string_pool *pool, const char *text, size_t length);
/* NULL is taken as the empty string. */
const char *string_pool_intern(struct string_pool *pool, const char *text);
/* Interns the text, and gives its position in `strings`. */
uint32_t string_pool_position(struct string_pool *pool, const char *text);

struct pooled_text {
    const char *text;
    size_t length; /* it has no NUL before that */
    uint64_t hash;
    uint32_t position;
};

/* Sets the position of each, and is faster than one by one: their cache misses overlap. */
void string_pool_find_all(struct string_pool *pool, struct pooled_text *texts, size_t count);
