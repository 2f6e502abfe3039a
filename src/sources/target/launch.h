/* Starts a command in two steps, so that it can be sampled from its first instruction. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "io/output_place.h"
#include "process/cpu_time.h"

#include <sys/types.h>

/* The user who ran sudo. NULL unless we are root through sudo, for another user. */
const struct file_owner *invoking_user(void);

struct launch {
    pid_t pid; /* 0 if there is no child, or no longer */
    int channel;
    const char *program;
    int status;               /* as a shell would give it, once the child has ended */
    struct cpu_time cpu_time; /* likewise, with that of the children that it waited for */
    /* If set before launch_prepare(), the child calls it first of all. */
    void (*in_child)(void *context);
    void *context;
};

/*
 * Forks a child that waits. Call it before changing anything that a child inherits. With `user`,
 * the command runs as that user.
 */
bool launch_prepare(struct launch *launch, char *const *arguments, const struct file_owner *user,
                    struct error *error);
/* A child that was never released ends without running the command. */
void launch_free(struct launch *launch);

/* Lets the child exec, and fails if that does. `variables` are "NAME=VALUE", each with a NUL. */
bool launch_release(struct launch *launch, const struct buffer *variables, struct error *error);
/* Whether the child has ended, and launch_has_ended() has not taken its status yet. */
bool launch_is_zombie(const struct launch *launch);
/* Whether the child has ended. */
bool launch_has_ended(struct launch *launch);
