/* Sends commands to the diagnostics socket of a .NET process. */
#pragma once

#include "runtimes/jit_process.h"

enum diagnostics_command {
    DIAGNOSTICS_ENABLE_JITDUMP,
    DIAGNOSTICS_ENABLE_JITDUMP_AND_MAP,
    DIAGNOSTICS_DISABLE_LISTS,
};

enum diagnostics_reply {
    DIAGNOSTICS_WAITING,
    DIAGNOSTICS_DONE,
    DIAGNOSTICS_REFUSED,
};

/* The connection on which the reply will come, or -1 with errno set. Never blocks. */
int diagnostics_send(const struct jit_process *process, enum diagnostics_command command);
/* Waits up to `patience` nanoseconds. */
enum diagnostics_reply diagnostics_await(int connection, uint64_t patience);
