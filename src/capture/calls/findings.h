/* What a trace has to tell about itself: the cost of its hooks, and what is missing and why. */
#pragma once

#include "capture/calls/traced_process.h"

/* The processes that were seen, with and without the hooks. */
struct attendance {
    size_t hooked_count;
    char unhooked[TASK_NAME_SIZE]; /* the name of one, or "" */
};

/* Adds properties to the profile. */
void findings_state(const struct trace_context *context, const struct attendance *attendance,
                    const char *program);
