/* All that the frame walker remembers during one walk. */
#pragma once

#include "abi/python_object.h"
#include "abi/python_thread_cache.h"

enum {
    PYTHON_HINTS = CAPTURE_REGISTER_COUNT / 16 * 16, /* a power of two, for the BPF verifier */
    /* As a thread's id: the process has no other, so every state is this one's. */
    PYTHON_ONLY_THREAD = 1,
};

enum python_phase {
    PYTHON_COUNT_STATES,
    PYTHON_SEARCH_STATES,
    PYTHON_NEXT_STATE,
    PYTHON_NEXT_RUN,
    PYTHON_NEXT_FRAME,
};

struct python_walk {
    /* The host fills in this group. */
    struct python_process process;
    struct python_thread_cache cache;
    uint64_t key_salt;            /* a new salt makes every code object be sent again */
    uint64_t hints[PYTHON_HINTS]; /* the thread's registers */

    uint32_t phase;
    uint64_t interpreter, thread_state, generation;
    uint32_t interpreter_count, next_state;

    uint64_t head; /* the state's innermost frame or cframe */
    uint64_t cframe, frame;
    uint64_t run_end;    /* with cframes, the first frame of the next run; otherwise 0 */
    uint64_t cycle_mark; /* a frame seen before, moved at each power of two of `links` */
    uint32_t links;
    uint32_t state_start, run_start; /* among the entries */
    uint32_t run_number, frame_count;
    uint32_t next_hint;
    bool from_hint; /* the chain being followed starts at one */
    bool holds_gil;
    bool skipped_count; /* of the interpreters and their states */

    struct python_code code; /* of the latest frame, with its key */
    uint64_t code_key, digested_file, file_digest;
    struct python_window window;
    struct python_block frame_block, code_block, text_block;

    uint32_t entry_count;
    struct python_entry entries[PYTHON_ENTRIES_MAX + 1];
    struct python_code_record record;
};
