/*
 * Finds the id by which the interpreter knows a thread, which is pthread_self(). Samplers take it
 * from a register, but /proc does not give that one for a blocked thread.
 */
#pragma once

#include "sources/ptrace/stack/snapshot.h"

struct python_owner {
    uint64_t thread_id, state;
};

/* The thread states of one process. A zeroed one is empty. */
struct python_owners {
    VECTOR(struct python_owner) by_id;
    struct python_owner oldest;
    uint64_t read_at;
};

/* Sets the subject's `python_id`, or clears it. The states are read once for each `now`. */
void python_owners_identify(struct python_owners *owners, struct subject *subject,
                            uint64_t stack_pointer, uint64_t now);
