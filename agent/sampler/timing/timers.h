/* CPU timers and a signal stack for each thread, and what happens when a timer fires. */
#pragma once

#include "abi/agent.h"

#include <signal.h>
#include <ucontext.h>

bool timers_prepare(void);
/* Gives every thread that there is a timer. Returns 0 or a negated errno. */
int timers_start(const struct agent_invitation *invitation);
void timers_stop(void);
/* Gives their memory back, apart from the stacks. Only while there is no session. */
void timers_release(void);
void timers_reset_after_fork(void);

/* Does nothing outside a recording. */
void timers_add_own_thread(void);

/* Whether the signal is one of ours. */
bool timers_sent(const siginfo_t *info);
/* Takes a sample. */
void timers_handle(const siginfo_t *info, ucontext_t *context);
