/*
 * The memory that this process shares with the stackwell process during a recording.
 *
 * All of the agent runs inside someone else's program. It keeps errno, holds no descriptor, and
 * in a signal handler or after a fork it neither waits for a lock nor allocates.
 */
#pragma once

#include "common/common.h"

/* Each library defines it. Its memory may have more after the struct agent_memory. */
extern const size_t connection_memory_size;

/* Makes the memory and sends it in a hello. Returns 0 or a negated errno. */
int connection_open(const struct agent_invitation *invitation, enum agent_origin origin,
                    bool chooses);
/* In a forked child: gives the parent's memory, or NULL. The caller unmaps it. */
struct agent_memory *connection_forget_parent(void);
bool connection_open_after_fork(const struct agent_memory *inherited);
/* Waits until no other thread holds the memory, and gives it, or NULL. The caller unmaps it. */
struct agent_memory *connection_close(void);

bool connection_is_open(void);
/* False also in the child of vfork(), which shares our variables. */
bool connection_is_own(void);
/* Whether it is open, and the recording still goes on. */
bool connection_is_active(void);

/* The shared memory, kept from being unmapped until connection_release(). NULL if there is none. */
struct agent_memory *connection_hold(void);
void connection_release(void);
/* True in a signal handler of the program's that has interrupted a holder. */
bool connection_is_held_by_caller(void);

/* The program is about to get a seccomp filter, under which our system calls are not safe. */
void connection_note_sandbox(void);
/* With `asks_kernel`, it also finds a filter that the calling thread has got out of our sight. */
bool connection_is_sandboxed(bool asks_kernel);

/* Marks the recording as stopped if the stackwell process has been killed. */
void connection_check_recorder(struct agent_memory *memory);
void connection_wake_recorder(void);
/*
 * Waits briefly, if it must, until the stackwell process has read the mappings that the samples
 * so far need. Call it before they vanish. With `always`, also if there are no samples.
 */
void connection_settle(bool always);
