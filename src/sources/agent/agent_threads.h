/* Gets a timer to the threads whose start an agent did not see. */
#pragma once

#include "abi/agent.h"
#include "process/procfs.h"

/* What is carried from one look to the next. A zeroed one is valid. */
struct new_threads {
    struct id_list unarmed;
    struct id_list unreached; /* those of them that run, and that cannot be signalled safely */
    VECTOR(int) nudges;       /* perf events */
};

void new_threads_free(struct new_threads *threads);

/* The one of its two signals that the agent says it samples with. */
int agent_signal(const struct agent_memory *memory);
void agent_find_new_threads(int32_t pid, struct agent_memory *memory, struct new_threads *threads);
