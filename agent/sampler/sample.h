/* Takes one capture of the thread that a signal has interrupted. */
#pragma once

#include "abi/agent.h"

#include <ucontext.h>

bool sample_prepare(void);
void sample_reset_after_fork(void);

/* `slot` is the thread's place among those with a timer. `weight` is in nanoseconds. */
void sample_take(struct agent_memory *memory, uint32_t slot, const ucontext_t *context,
                 uint64_t weight);
