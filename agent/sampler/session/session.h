/* Starts and ends this process's part in a recording: its connection, its signal and its timers. */
#pragma once

#include "sampler/base/connection.h"

/* Returns 0 or a negated errno. From then on forked children join by themselves. */
int session_join(const struct agent_invitation *invitation, enum agent_origin origin);
void session_leave(void);
/*
 * Leaves before the agent would harm the program, and has a sampler outside go on. Afterwards it
 * makes no system call that the program has not asked for. False if there was nothing to leave.
 */
bool session_withdraw(enum agent_withdrawal withdrawal);
/* Does nothing outside a recording. */
void session_add_own_thread(void);
/* Keeps forked children from joining, from now on. */
void session_exclude_forks(void);
