/*
 * The CPython frame walker, for every sampler.
 *
 * It runs at an arbitrary instant of the target, so it validates all that it reads, and neither
 * locks nor allocates. It goes in small steps, because a BPF program cannot loop freely:
 *
 *     python_walk_begin(walk, ...);
 *     for (int i = 0; i < PYTHON_STEPS_MAX && python_walk_step(walk, host); i++)
 *         ;
 *
 * Whoever includes this defines the python_host_* functions.
 */
#pragma once

#include "abi/python_object.h"

/* Sends a code record. It must be readable before any capture that is sent after it. */
ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size);
/* PYTHON_SENT_KEYS words, zero at first, that all who send to one reader share. */
ABI_INLINE uint64_t *python_host_sent_keys(void *host);

enum {
    PYTHON_STEPS_MAX = 32768,
    PYTHON_SENT_KEYS = 1 << 16,
    /* A thread has a state in each subinterpreter that it has entered. */
    PYTHON_STATES_MAX = 4,
    PYTHON_SEARCH_INTERVAL_MAX = 64,
};

/* What the host keeps for each thread between walks, to spare a search of all thread states. */
struct python_thread_cache {
    uint64_t runtime, thread_id;
    uint64_t generation; /* changes when a thread state is made */
    uint64_t code_type;
    uint64_t states[PYTHON_STATES_MAX];
    uint32_t state_count;
    /* A new state bears its creator's id until its thread starts, so a miss is tried again. */
    uint32_t search_interval, walks_until_search;
};

enum python_phase {
    PYTHON_COUNT_STATES,
    PYTHON_SEARCH_STATES,
    PYTHON_NEXT_STATE,
    PYTHON_NEXT_RUN,
    PYTHON_NEXT_FRAME,
};

struct python_walk {
    struct python_process process;
    struct python_thread_cache cache;
    uint64_t key_salt; /* a new salt makes every code object be sent again */
    uint32_t phase;

    uint64_t interpreter, thread_state, generation;
    uint32_t interpreter_count, next_state;

    uint64_t cframe, frame;
    uint64_t run_end;    /* the first frame of the next run */
    uint64_t cycle_mark; /* a frame of this run, moved at each power of two */
    uint32_t run_start, frame_count;

    struct python_code code; /* of the latest frame, with its key */
    uint64_t code_key, digested_file, file_digest;
    struct python_window window;

    uint32_t entry_count;
    struct python_entry entries[PYTHON_ENTRIES_MAX + 1];
    struct python_code_record record;
};

ABI_INLINE uint64_t python_first_interpreter(const struct python_walk *walk, void *host)
{
    return python_pointer(host, walk->process.runtime + walk->process.layout.runtime_interpreters);
}

/* `process`, `cache` and `key_salt` are already filled in. `thread_id` is pthread_self(). */
ABI_INLINE void python_walk_begin(struct python_walk *walk, void *host, uint64_t thread_id)
{
    if (walk->cache.runtime != walk->process.runtime || walk->cache.thread_id != thread_id)
        walk->cache =
            (struct python_thread_cache){.runtime = walk->process.runtime, .thread_id = thread_id};
    walk->phase = PYTHON_COUNT_STATES;
    walk->interpreter = python_first_interpreter(walk, host);
    walk->generation = 1;
    walk->interpreter_count = walk->next_state = walk->frame_count = walk->entry_count = 0;
    walk->code.address = walk->digested_file = 0;
}

/* Whether a state still belongs to this thread. Then `walk->cframe` is its innermost run. */
ABI_INLINE bool python_enter_state(struct python_walk *walk, void *host, uint64_t state)
{
    const struct python_layout *layout = &walk->process.layout;
    if (!python_fetch(host, &walk->window, layout->thread_id + 8U, state))
        return false;
    walk->cframe = python_field(&walk->window, layout->thread_cframe);
    return python_field(&walk->window, layout->thread_id) == walk->cache.thread_id;
}

/* Of the state just entered. An idle one has only its root cframe. */
ABI_INLINE bool python_state_is_running(const struct python_walk *walk, void *host)
{
    return python_pointer(host, walk->cframe + walk->process.layout.cframe_previous) != 0;
}

ABI_INLINE bool python_cache_holds(struct python_walk *walk, void *host)
{
    struct python_thread_cache *cache = &walk->cache;
    if (cache->generation == walk->generation)
        return cache->state_count || cache->walks_until_search-- > 0;
    cache->search_interval = 0;
    /* Other threads come and go, but a state that is running this one's frames is its own. */
    return walk->interpreter_count == 1 && cache->state_count == 1 &&
           python_enter_state(walk, host, cache->states[0]) && python_state_is_running(walk, host);
}

ABI_INLINE void python_count_states(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    if (walk->interpreter) {
        walk->generation =
            python_mix(walk->generation + walk->interpreter,
                       python_pointer(host, walk->interpreter + layout->interpreter_thread_serial));
        walk->interpreter = python_pointer(host, walk->interpreter + layout->interpreter_next);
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
            else if (python_state_is_running(walk, host))
                cache->states[PYTHON_STATES_MAX - 1] = state;
        }
        uint64_t next = python_field(&walk->window, layout->thread_next);
        walk->thread_state = next == state ? 0 : next;
    } else if (walk->interpreter) {
        walk->thread_state = python_pointer(host, walk->interpreter + layout->interpreter_threads);
        walk->interpreter = python_pointer(host, walk->interpreter + layout->interpreter_next);
    } else {
        walk->phase = PYTHON_NEXT_STATE;
    }
}

ABI_INLINE bool python_next_state(struct python_walk *walk, void *host)
{
    if (walk->next_state >= walk->cache.state_count)
        return false;
    if (python_enter_state(walk, host, walk->cache.states[walk->next_state++ % PYTHON_STATES_MAX]))
        walk->phase = PYTHON_NEXT_RUN;
    else
        walk->cache.generation = 0;
    return true;
}

ABI_INLINE struct python_entry *python_entry_at(struct python_walk *walk, uint32_t position)
{
    return &walk->entries[at_most(position, PYTHON_ENTRIES_MAX)];
}

ABI_INLINE void python_next_run(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t outer = 0;
    if (python_fetch(host, &walk->window, layout->cframe_previous + 8U, walk->cframe))
        outer = python_field(&walk->window, layout->cframe_previous);
    if (!outer || outer == walk->cframe) {
        walk->phase = PYTHON_NEXT_STATE;
        return;
    }
    walk->run_start = walk->entry_count++;
    *python_entry_at(walk, walk->run_start) =
        (struct python_entry){.value = walk->cframe, .kind = PYTHON_RUN};
    walk->frame = python_field(&walk->window, layout->cframe_frame);
    walk->run_end = python_pointer(host, outer + layout->cframe_frame);
    walk->cycle_mark = 0;
    walk->cframe = outer;
    walk->phase = PYTHON_NEXT_FRAME;
}

/* The table has two places for each key. One that is pushed out is merely sent again. */
ABI_INLINE void python_announce_code(struct python_walk *walk, void *host)
{
    uint64_t *sent = python_host_sent_keys(host) + (walk->code_key & (PYTHON_SENT_KEYS - 2));
    if (sent[0] == walk->code_key || sent[1] == walk->code_key)
        return;
    walk->record.key = walk->code_key;
    uint64_t size = python_describe_code(host, &walk->process.layout, &walk->window, &walk->code,
                                         &walk->record);
    if (python_host_send_code(host, &walk->record, size)) {
        sent[1] = sent[0];
        sent[0] = walk->code_key;
    }
}

/* Sets `walk->code_key`. False if the address holds no code object. */
ABI_INLINE bool python_identify_code(struct python_walk *walk, void *host, uint64_t address)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_code *code = &walk->code;
    if (address && address == code->address)
        return true;
    if (!python_read_code(host, layout, &walk->window, address, code))
        return false;
    if (!code->type || code->type != walk->cache.code_type) {
        if (!python_is_code_type(host, layout, code->type)) {
            code->address = 0;
            return false;
        }
        walk->cache.code_type = code->type;
    }
    if (code->file != walk->digested_file) {
        walk->digested_file = code->file;
        walk->file_digest =
            python_text_digest(host, layout, &walk->window, PYTHON_FILE_WINDOW, code->file);
    }
    uint64_t name = python_text_digest(host, layout, &walk->window, PYTHON_NAME_WINDOW, code->name);
    walk->code_key = python_mix(python_mix(python_code_identity(code), name),
                                walk->file_digest + walk->key_salt);
    python_announce_code(walk, host);
    return true;
}

ABI_INLINE bool python_is_calling(const struct python_walk *walk, void *host, uint64_t instruction)
{
    uint8_t opcode = 0;
    return python_host_read(host, &opcode, 1, instruction) &&
           walk->process.layout.call_opcodes[opcode / 64] >> opcode % 64 & 1;
}

/* Adds the current frame and moves to its caller. False if it is no frame. */
ABI_INLINE bool python_take_frame(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    uint32_t depth = walk->entry_count - walk->run_start;
    if (walk->frame == walk->cycle_mark ||
        !python_fetch(host, &walk->window, layout->frame_owner + 1U, walk->frame))
        return false;
    if ((depth & (depth - 1)) == 0)
        walk->cycle_mark = walk->frame;
    walk->frame = python_field(&walk->window, layout->frame_previous);
    if (layout->entry_owner &&
        (uint8_t)python_field(&walk->window, layout->frame_owner) == layout->entry_owner)
        return walk->frame == walk->run_end;

    uint64_t instruction = python_field(&walk->window, layout->frame_instruction);
    if (!python_identify_code(walk, host, python_field(&walk->window, layout->frame_code)))
        return false;
    /* Only the innermost frame of a run can have native code under it. */
    bool calling = depth == 1 && python_is_calling(walk, host, instruction);
    *python_entry_at(walk, walk->entry_count++) = (struct python_entry){
        .value = walk->code_key,
        .instruction = (int32_t)(instruction - walk->code.address - layout->code_instructions),
        .kind = calling ? PYTHON_CALLING_FRAME : PYTHON_FRAME,
    };
    walk->frame_count++;
    return true;
}

ABI_INLINE void python_next_frame(struct python_walk *walk, void *host)
{
    if (walk->frame == walk->run_end) {
        walk->phase = PYTHON_NEXT_RUN;
    } else if (!python_take_frame(walk, host)) {
        /* The interpreter links a frame in several stores. The outer runs are still sound. */
        walk->frame_count -= walk->entry_count - walk->run_start - 1;
        walk->entry_count = walk->run_start + 1;
        python_entry_at(walk, walk->run_start)->kind = PYTHON_BROKEN_RUN;
        walk->phase = PYTHON_NEXT_RUN;
    }
}

/* False when the walk is over. It takes one frame more than a stack may have, to show the cut. */
ABI_INLINE bool python_walk_step(struct python_walk *walk, void *host)
{
    if (walk->entry_count >= PYTHON_ENTRIES_MAX || walk->frame_count > CAPTURE_FRAMES_MAX)
        return false;
    switch (walk->phase) {
    case PYTHON_COUNT_STATES:
        python_count_states(walk, host);
        return true;
    case PYTHON_SEARCH_STATES:
        python_search_states(walk, host);
        return true;
    case PYTHON_NEXT_STATE:
        return python_next_state(walk, host);
    case PYTHON_NEXT_RUN:
        python_next_run(walk, host);
        return true;
    default:
        python_next_frame(walk, host);
        return true;
    }
}
