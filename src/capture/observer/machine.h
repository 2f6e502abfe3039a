/*
 * The part of the ptrace sampler that depends on the architecture. The thread is in a ptrace stop.
 */
#pragma once

#include "capture/system_call.h"
#include "unwind/machine.h"

struct machine_state {
    struct registers registers;
    bool is_foreign;         /* a 32-bit program under a 64-bit Stackwell */
    uint64_t thread_pointer; /* or 0 */
    struct system_call call; /* the one that it is leaving, if any */
    int64_t result;          /* of that call */
};

/* False where the functions below are not written yet. */
extern const bool machine_can_stop_threads;

bool machine_read_state(int32_t tid, struct machine_state *state);
/*
 * Has the thread make its system call again. With `unless_handled`, a signal handler gives EINTR.
 */
bool machine_restart_call(int32_t tid, bool unless_handled);
