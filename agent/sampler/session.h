/*
 * This process's part in a recording: from its hello to the stackwell process until it leaves.
 *
 * All of the agent runs inside someone else's program. It keeps errno, holds no descriptor, and
 * in a signal handler or after a fork it neither waits for a lock nor allocates.
 */
#pragma once

#include "common/common.h"

/* Returns 0 or a negated errno. From then on forked children join by themselves. */
int session_join(const struct agent_invitation *invitation, enum agent_origin origin);
void session_leave(void);
/*
 * Leaves before the agent would harm the program, and has a sampler outside go on. Afterwards it
 * makes no system call that the program has not asked for. False if there was nothing to leave.
 */
bool session_withdraw(enum agent_withdrawal withdrawal);
/* Withdraws if the calling thread has a seccomp filter that was installed out of our sight. */
bool session_leave_if_sandboxed(void);
/* Stops the timers, each at its next signal, if the stackwell process has been killed. */
void session_check_recorder(struct agent_memory *memory);
/* That of the latest recording that it has joined. */
const struct agent_invitation *session_invitation(void);
/* Keeps forked children from joining, from now on. */
void session_exclude_forks(void);
/* Whether it has joined a recording that still goes on. */
bool session_is_active(void);

/* The shared memory, kept from being unmapped until session_release(). NULL if there is none. */
struct agent_memory *session_hold(void);
void session_release(void);

/*
 * Waits briefly, if it must, until the stackwell process has read the mappings that the samples
 * so far need. Call it before they vanish. With `always`, also if there are no samples.
 */
void session_settle(bool always);
