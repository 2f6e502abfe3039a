/*
 * The Python walker's cache of each thread.
 *
 * It takes no lock, since an NMI can interrupt the capture of a wait and would then spin for ever.
 * So threads can share a place, and CPUs can write it at once. A digest tells whose it is, and
 * whether it is whole.
 */
#pragma once

#include "abi/python_object.h"
#include "abi/python_thread_cache.h"
#include "kernel_types.h"

enum {
    THREAD_CACHE_WORDS = sizeof(struct python_thread_cache) / sizeof(uint64_t),
    THREAD_CACHE_PLACES = 16384,
};

struct thread_cache_place {
    struct python_thread_cache cache;
    uint64_t digest;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_CACHE_PLACES);
    __type(key, uint32_t);
    __type(value, struct thread_cache_place);
} thread_caches SEC(".maps");

static __always_inline uint64_t thread_cache_digest(const struct python_thread_cache *cache,
                                                    int32_t tid)
{
    uint64_t digest = (uint32_t)tid;
    /* So that this reads our own copy, and not once more where that came from. */
    __asm__ volatile("" ::: "memory");
    for (unsigned i = 0; i < THREAD_CACHE_WORDS; i++)
        digest = python_mix(digest, ((const uint64_t *)cache)[i]);
    return digest;
}

static __always_inline struct thread_cache_place *thread_cache_place(int32_t tid)
{
    return bpf_map_lookup_elem(&thread_caches, &(uint32_t){(uint32_t)tid % THREAD_CACHE_PLACES});
}

/* Without an entry, it leaves one that the walker will not use. */
static __noinline void thread_cache_load(struct python_thread_cache *cache, int32_t tid)
{
    const struct thread_cache_place *place = thread_cache_place(tid);
    if (!place)
        return;
    *cache = place->cache;
    if (thread_cache_digest(cache, tid) != place->digest)
        cache->runtime = 0;
}

static __noinline void thread_cache_store(const struct python_thread_cache *cache, int32_t tid)
{
    struct thread_cache_place *place = thread_cache_place(tid);
    if (!place)
        return;
    place->cache = *cache;
    place->digest = thread_cache_digest(cache, tid);
}
