/* Takes one capture of the calling thread. */
#pragma once

#include "abi/agent.h"
#include "abi/python_thread_cache.h"

#include <signal.h>

void sample_prepare(void);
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
    /* A record that comes before the capture, in the same place of the ring; or nothing. */
    const void *preface;
    size_t preface_size;
};

struct sampled_thread {
    uint64_t registers[CAPTURE_REGISTER_COUNT];
    stack_t alternate_stack;
    bool is_in_call; /* it was not interrupted, so its Python frames are whole, and alive */
    struct python_thread_cache *python; /* kept from one of its samples to the next */
};

/* False if none was sent. */
bool sample_take(struct agent_memory *memory, const struct sampled_thread *thread,
                 struct sample_kind kind);
