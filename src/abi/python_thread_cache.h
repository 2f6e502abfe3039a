/*
 * What the host of the frame walker keeps for each thread, to spare a search of all thread states.
 */
#pragma once

#include "abi/types.h"

enum {
    /* A thread has a state in each subinterpreter that it has entered. */
    PYTHON_STATES_MAX = 4,
};

struct python_thread_cache {
    uint64_t runtime, thread_id;
    uint64_t generation;       /* changes when a thread state is made */
    uint64_t only_interpreter; /* the process's, if it had no other when they were last counted */
    uint64_t code_type, frame_type;
    uint64_t states[PYTHON_STATES_MAX];
    uint32_t state_count;
    /* A new state bears its creator's id until its thread starts, so a miss is tried again. */
    uint32_t search_interval, walks_until_search;
};
