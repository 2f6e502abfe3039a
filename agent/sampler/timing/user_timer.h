/*
 * A perf event that signals the calling thread after each period of its CPU time, if it is then in
 * user mode. It does not depend on the kernel's tick, and never meets a system call.
 *
 * It lives on as a mapping, with no descriptor for the program to close or to inherit. So its
 * period cannot be changed, and another period takes another event.
 */
#pragma once

#include "abi/agent.h"

#include <signal.h>

/* A zeroed one is not running. */
struct user_timer {
    void *mapping;
};

/* False if this thread cannot have one. */
bool user_timer_start(struct user_timer *timer, int signal, uint64_t period, bool repeats);
/* Any thread may stop it. A child of fork() has none of the mappings, and must only forget them. */
void user_timer_stop(struct user_timer *timer);

/* A socket's urgent data has another code, so this signal is from such a timer. */
static inline bool user_timer_sent(const siginfo_t *info)
{
    return info->si_code == POLL_IN || info->si_code == POLL_HUP;
}
