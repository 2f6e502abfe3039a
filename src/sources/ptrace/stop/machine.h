/*
 * The part of the ptrace sampler that depends on the architecture. The thread is in a ptrace stop.
 */
#pragma once

#include "sources/system_call.h"
#include "unwind/machine.h"

/* On aarch64 a call's result has overwritten its first argument, and the kernel shows no copy. */
#ifdef __x86_64__
#define MACHINE_MENDS_CALLS 1
#else
#define MACHINE_MENDS_CALLS 0
#endif

enum {
    /* The kernel has the thread make its call again, or gives EINTR if a signal handler runs. */
    RESULT_RESTART_UNLESS_HANDLED = -514,
};

struct machine_state {
    struct registers registers;
    uint64_t stack_pointer;
    bool is_foreign;         /* a 32-bit program under a 64-bit Stackwell */
    uint64_t thread_pointer; /* or 0 */
    struct system_call call; /* the one that it is leaving, if any */
    int64_t result;          /* of that call */
};

/* It always fails on 32-bit ARM. */
bool machine_read_state(int32_t tid, struct machine_state *state);
/* Sets the place in `state->registers` to `pc` and to `state->stack_pointer`. */
void machine_state_move(struct machine_state *state, uint64_t pc);
/* Has the thread leave `call` with `result`, at this place. */
bool machine_write_call(int32_t tid, uint64_t pc, uint64_t stack_pointer,
                        const struct system_call *call, int64_t result);
