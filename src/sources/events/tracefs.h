/* Finds the running kernel's tracepoints. Root needs no tracefs to be mounted. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct tracepoint {
    type_id type;
    uint64_t id;
};

typedef VECTOR(struct tracepoint) tracepoint_list;

/*
 * Appends those that match "SYSTEM:NAME", where both parts may be globs, and adds their types to
 * the profile. None matching is no error; tracefs being out of reach is.
 */
bool tracefs_find(const char *pattern, struct profile *profile, tracepoint_list *found,
                  struct error *error);
