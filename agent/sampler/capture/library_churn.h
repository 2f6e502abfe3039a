/*
 * Serves a program that loads and unloads libraries faster than the stackwell process can look.
 *
 * Normally dlclose() waits until that process has read the mappings and opened the files for the
 * samples so far. Such a program would do little but wait. So waiting has a budget, and while
 * libraries come and go, a sample brings the mappings along.
 */
#pragma once

#include "abi/agent.h"

void churn_before_unload(void);
/*
 * Before a sample with this stamp goes into the ring. It runs in a signal handler. True if the
 * stackwell process has to be woken for that sample, since an exec or a kill would not wait for it.
 */
bool churn_before_sample(struct agent_memory *memory, uint32_t stamp);
