/*
 * Makes stops rare where they cut system calls short that cannot be mended.
 *
 * Nothing tells whether a running thread is in a system call. So once a stop has cut one, the
 * thread is stopped ever more rarely for as long as it spends time in the kernel, and that time
 * goes to the stack of the call. Its time in user code is sampled as before whenever it stays
 * there.
 */
#pragma once

#include "profile/profile.h"

/* A zeroed one allows every stop. */
struct stop_backoff {
    uint64_t pause;   /* between stops that may cut a call */
    uint64_t resumes; /* when the next may be made */
    uint64_t system_time, in_kernel_at;
    stack_id call_stack;
};

/* Takes the thread's system time at each poll, and gives what it has grown by. */
uint64_t stop_backoff_observe(struct stop_backoff *backoff, uint64_t system_time, uint64_t now);
bool stop_backoff_allows_stop(const struct stop_backoff *backoff, uint64_t now);
void stop_backoff_learn(struct stop_backoff *backoff, bool has_cut, stack_id stack, uint64_t now);
