/* The log of Enter and Leave on standard error, for a profiler that was loaded by hand. */
#pragma once

#include "coreclr/method.h"

struct log_step {
    uintptr_t frame;              /* the calls with this frame or a deeper one are over */
    const struct method *entered; /* or NULL */
};

bool log_prepare(void);
/* Takes a `struct log_step`, and keeps errno. */
void log_take_step(const void *step);
