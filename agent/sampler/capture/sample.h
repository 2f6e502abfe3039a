/* Takes one capture of the thread that a signal has interrupted. */
#pragma once

#include "abi/agent.h"

#include <ucontext.h>

bool sample_prepare(void);
/* Gives its memory back. Only while there is no session. */
void sample_release(void);
void sample_reset_after_fork(void);

/* Runs in the signal handler of the sampled thread. A sample is kept if it returns nonzero. */
struct sample_filter {
    int (*accepts)(void *argument); /* NULL to keep all */
    void *argument;
};

struct sample_counts {
    uint64_t taken, lost;
};

/* Sets the filter, and counts from zero. Only while there is no session. */
void sample_begin(struct sample_filter chosen);
bool sample_is_filtered(void);
struct sample_counts sample_counts(void);
/* While it holds, no sample is taken. */
void sample_hold(bool holds);

struct sample_kind {
    uint64_t weight; /* nanoseconds */
    bool in_kernel;  /* it stands for the system call or the fault that has just ended */
};

/* `slot` is the thread's place among those with a timer. */
void sample_take(struct agent_memory *memory, uint32_t slot, const ucontext_t *context,
                 struct sample_kind kind);
