/* All that the frame walker remembers during one walk. */
#pragma once

#include "abi/capture.h"
#include "abi/python_layout.h"
#include "abi/python_thread_cache.h"

enum {
    PYTHON_WORD = sizeof(void *), /* only interpreters of our own word size are walked */
    PYTHON_FIELDS_SIZE = 256,     /* every field of a layout lies within it */
    PYTHON_PAGE_SIZE = 4096,      /* it divides the machine's */
    PYTHON_PAGES = 256,
    PYTHON_COPIES_SIZE = 32768,
    PYTHON_HINTS = CAPTURE_REGISTER_COUNT / 16 * 16, /* a power of two, for the BPF verifier */
    /* As a thread's id: the process has no other, so every state is this one's. */
    PYTHON_ONLY_THREAD = 1,
};

/* Offsets in a page. An object can make it end in the next one. */
struct python_extent {
    uint16_t start, end;
};

struct python_page {
    uint64_t address, epoch;
    struct python_extent copied, used; /* in that epoch */
    uint32_t position;                 /* of the copy */
    uint32_t uses;
};

/* For python_memory.h. */
struct python_memory {
    uint64_t epoch; /* the copies of any other are gone */
    uint32_t filled;
    struct python_page pages[PYTHON_PAGES];
    uint8_t bytes[PYTHON_COPIES_SIZE + PYTHON_FIELDS_SIZE];
};

/* The fields of a code object. */
struct python_code {
    uint64_t address, type, name, file, line_table, size;
    uint64_t instructions; /* the bytes object, or the array of copies, where there is one */
    int32_t first_line;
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

    uint64_t following_state; /* in the interpreter's list */
    uint64_t head;            /* the state's innermost frame or cframe */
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
    struct python_memory memory;

    uint32_t entry_count;
    struct python_entry entries[PYTHON_ENTRIES_MAX + 1];
    struct python_code_record record;
};
