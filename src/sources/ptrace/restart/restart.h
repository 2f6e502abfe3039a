/* A stop is like a signal to the system call that it meets. This keeps the thread from noticing. */
#pragma once

#include "sources/ptrace/stop/machine.h"

/*
 * For a thread in a ptrace stop. False if it may notice. Afterwards `state` tells where the thread
 * is in its own code.
 */
bool mend_call(int32_t tid, struct machine_state *state);
