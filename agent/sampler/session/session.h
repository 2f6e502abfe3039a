/* Starts and ends this process's part in a recording: its connection and its trigger. */
#pragma once

#include "common/companion.h"
#include "sampler/base/connection.h"

/* Returns 0 or a negated errno. From then on forked children join by themselves. */
int session_join(const struct agent_invitation *invitation, enum agent_origin origin);
/* Joins the recording that this environment variable invites to, unless that could do harm. */
bool session_accept_invitation(const char *variable);
void session_leave(void);
/*
 * Leaves before the agent would harm the program, and has a sampler outside go on. Afterwards it
 * makes no system call that the program has not asked for. False if there was nothing to leave.
 */
bool session_withdraw(enum agent_withdrawal withdrawal);
/* For a seccomp filter that was installed out of our sight. True if it has left. */
bool session_leave_if_sandboxed(void);
/* Whether this library or its companion is recording. */
bool session_is_active(void);
/* These wait, if they must, until the stackwell process has what is about to vanish. */
void session_before_unload(void);
void session_before_exit(void);
void session_after_unload(void);
/* Keeps forked children from joining, from now on. */
void session_exclude_forks(void);

void session_set_companion(const struct companion *chosen);
