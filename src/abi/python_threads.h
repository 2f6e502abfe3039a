/* Finds the thread states that belong to a thread: the first phases of a walk. */
#pragma once

#include "abi/python_object.h"

enum {
    PYTHON_SEARCH_INTERVAL_MAX = 64
};

ABI_INLINE uint64_t python_first_interpreter(struct python_walk *walk, void *host)
{
    return python_pointer(walk, host,
                          walk->process.runtime + walk->process.layout.runtime_interpreters);
}

/* If a state still belongs to this thread, its copy. It sets `thread_state` and `head`. */
ABI_INLINE uint32_t python_enter_state(struct python_walk *walk, void *host, uint64_t state)
{
    const struct python_layout *layout = &walk->process.layout;
    uint32_t copy = python_fetch(walk, host, state, layout->thread_id + PYTHON_WORD);
    walk->thread_state = state;
    walk->head = python_word_at(walk, copy, layout->thread_frame);
    walk->following_state = python_word_at(walk, copy, layout->thread_next);
    uint64_t owner = python_word_at(walk, copy, layout->thread_id);
    bool is_own = walk->cache.thread_id == PYTHON_ONLY_THREAD ||
                  walk->cache.thread_id - owner <= THREAD_DESCRIPTOR_SIZE_MAX;
    return is_own ? copy : 0;
}

/* Of the state just entered. An idle one has no head, or one that lies within itself. */
ABI_INLINE bool python_state_is_running(const struct python_walk *walk)
{
    return walk->head && (walk->process.layout.anchoring == PYTHON_UNANCHORED ||
                          walk->head - walk->thread_state > 1024);
}

ABI_INLINE bool python_cache_holds(struct python_walk *walk, void *host)
{
    struct python_thread_cache *cache = &walk->cache;
    if (cache->generation == walk->generation)
        return cache->state_count || cache->walks_until_search-- > 0;
    cache->search_interval = 0;
    /* Other threads come and go, but a state that is running this one's frames is its own. */
    return walk->interpreter_count == 1 && cache->state_count == 1 &&
           python_enter_state(walk, host, cache->states[0]) && python_state_is_running(walk);
}

ABI_INLINE void python_count_states(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    if (walk->interpreter) {
        walk->generation =
            python_mix(walk->generation + walk->interpreter,
                       host_pointer(host, walk->interpreter + layout->interpreter_thread_serial));
        uint64_t next = host_pointer(host, walk->interpreter + layout->interpreter_next);
        walk->cache.only_interpreter = next || walk->interpreter_count ? 0 : walk->interpreter;
        walk->interpreter = next;
        walk->interpreter_count++;
    } else if (python_cache_holds(walk, host)) {
        walk->phase = PYTHON_NEXT_STATE;
    } else {
        struct python_thread_cache *cache = &walk->cache;
        cache->generation = walk->generation;
        cache->state_count = 0;
        cache->walks_until_search = cache->search_interval;
        cache->search_interval =
            (uint32_t)at_most(2 * cache->search_interval + 1, PYTHON_SEARCH_INTERVAL_MAX);
        walk->interpreter = python_first_interpreter(walk, host);
        walk->thread_state = 0;
        walk->phase = PYTHON_SEARCH_STATES;
    }
}

ABI_INLINE void python_search_states(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_thread_cache *cache = &walk->cache;
    uint64_t state = walk->thread_state;
    if (state) {
        if (python_enter_state(walk, host, state)) {
            if (cache->state_count < PYTHON_STATES_MAX)
                cache->states[cache->state_count++ % PYTHON_STATES_MAX] = state;
            else if (python_state_is_running(walk))
                cache->states[PYTHON_STATES_MAX - 1] = state;
        }
        walk->thread_state = walk->following_state == state ? 0 : walk->following_state;
    } else if (walk->interpreter) {
        walk->thread_state = host_pointer(host, walk->interpreter + layout->interpreter_threads);
        walk->interpreter = host_pointer(host, walk->interpreter + layout->interpreter_next);
    } else {
        walk->phase = PYTHON_NEXT_STATE;
    }
}
