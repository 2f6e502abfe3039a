/*
 * The stackwell process that serves stackwell_start(). It is detached: wait() and SIGCHLD do not
 * see it, it has none of the program's descriptors, and it outlives a crash.
 */
#pragma once

#include "abi/agent.h"

#include <sys/types.h>

struct helper {
    int channel; /* -1 if there is no helper */
    ino_t inode; /* of the channel, whose number the program may have closed and used again */
    pid_t pid;
};

/* `arguments` ends with NULL. These always fill in `reply`, and return its error, negated. */
int helper_start(struct helper *helper, const char *const *arguments, struct helper_reply *reply);
int helper_request(const struct helper *helper, char request, struct helper_reply *reply);

/* Loads a library of ours that lies beside this one. NULL on failure, with dlerror() set. */
void *helper_load_library(const char *name);

/* Closes the channel. Safe after a fork. */
void helper_disown(struct helper *helper);
/* The same, for a helper that has given its last reply. */
void helper_finish(struct helper *helper);

/* Fills in a reply for a failure of our own, and returns the number, negated. */
int helper_fail(struct helper_reply *reply, int number, const char *message);
