/* Digests that are the same in every run. To index a table, see base/hash_index.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Folds one more word into a hash. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash * 0x9e3779b97f4a7c15 ^ word) * 0xd6e8feb86659fd93;
    hash ^= hash >> 32;
    hash *= 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

/* Long texts are mixed cheaply word by word, and thoroughly only at the end. */
static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *next = bytes;
    uint64_t hash = size;
    uint64_t word = 0;
    if (size < sizeof word) {
        for (; size > 0; size--)
            word = word << 8 | (uint8_t)*next++;
        return hash_mix(hash, word);
    }
    const char *last = next + size - sizeof word;
    for (; next < last; next += sizeof word) {
        memcpy(&word, next, sizeof word);
        word *= 0xd6e8feb86659fd93;
        hash = (hash ^ word ^ word >> 32) * 0x9e3779b97f4a7c15;
        hash = hash << 29 | hash >> 35;
    }
    memcpy(&word, last, sizeof word);
    return hash_mix(hash, word);
}
