/* Reads the stacks of tracked threads, with their process's mappings kept up to date. */
#pragma once

#include "sources/ptrace/tracked_threads.h"

/* What a snapshot of the thread needs, brought up to date. */
struct subject *tracker_subject(struct tracked_thread *thread);
/* The stack in a snapshot of the thread. */
stack_id tracker_resolve(struct tracked_thread *thread, struct snapshot *snapshot);

struct blocked_thread {
    struct system_call call;
    enum wait wait;
    stack_id stack;
    bool stayed; /* it has not run since its times were read */
};

/* Reads the stack of a thread without waking it. False if it was not blocked for long enough. */
bool tracker_read_blocked(struct tracked_thread *thread, struct blocked_thread *blocked);
