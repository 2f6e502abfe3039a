/* CPU timers and a signal stack for each thread, and what happens when a timer fires. */
#pragma once

#include "abi/agent.h"

#include <signal.h>
#include <ucontext.h>

bool timers_prepare(void);
/* Gives every thread that there is a timer. Returns 0 or a negated errno. */
int timers_start(const struct agent_invitation *invitation);
void timers_stop(void);
void timers_reset_after_fork(void);

/* Does nothing outside a recording. */
void timers_add_own_thread(void);

/* Takes a sample. False if the signal is not one of ours. */
bool timers_handle(const siginfo_t *info, ucontext_t *context);
