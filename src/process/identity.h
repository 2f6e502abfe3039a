/* The user and groups by which files are checked, and a way for root to take on another's. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

struct identity {
    uid_t user;
    gid_t group;
    VECTOR(gid_t) groups;
};

/* Start from a zeroed one. False if the process is gone. */
bool identity_of_process(pid_t pid, struct identity *identity);
/* With the groups of the user's account, if there is one. */
struct identity identity_of_user(uid_t user);
void identity_free(struct identity *identity);

/* Another user's rights, for one scope of one thread. Go on only if it `holds`. */
struct impersonation {
    bool holds, must_end;
    struct identity own;
};

#define AUTO_IMPERSONATION CLEANUP(impersonation_end)

/* With NULL, we stay who we are. */
struct impersonation impersonate(const struct identity *identity);
/* Keeps errno. */
void impersonation_end(struct impersonation *as_user);
