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

/* Returns the digest of what it has copied, whatever another CPU does to either place. */
static __always_inline uint64_t thread_cache_copy(struct python_thread_cache *to,
                                                  const struct python_thread_cache *from,
                                                  int32_t tid)
{
    uint64_t digest = (uint32_t)tid;
    __asm__ volatile("" ::: "memory");
#pragma nounroll
    for (unsigned i = 0; i < THREAD_CACHE_WORDS; i++) {
        uint64_t word = ((const volatile uint64_t *)from)[i];
        ((volatile uint64_t *)to)[i] = word;
        digest = python_mix(digest, word);
    }
    __asm__ volatile("" ::: "memory");
    return digest;
}

static __always_inline struct thread_cache_place *thread_cache_place(int32_t tid)
{
    return bpf_map_lookup_elem(&thread_caches, &(uint32_t){(uint32_t)tid % THREAD_CACHE_PLACES});
}

/* Without an entry, it leaves one that the walker will not use. */
static __always_inline void thread_cache_load(struct python_thread_cache *cache, int32_t tid)
{
    const struct thread_cache_place *place = thread_cache_place(tid);
    if (!place || thread_cache_copy(cache, &place->cache, tid) != place->digest)
        cache->runtime = 0;
}

static __always_inline void thread_cache_store(const struct python_thread_cache *cache, int32_t tid)
{
    struct thread_cache_place *place = thread_cache_place(tid);
    if (place)
        place->digest = thread_cache_copy(&place->cache, cache, tid);
}
