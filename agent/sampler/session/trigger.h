/* What decides when a sample is taken: timers in libstackwell.so, allocations in the heap's
 * library. */
#pragma once

#include "abi/agent.h"

struct trigger {
    /* Gets its memory, before the connection is opened. */
    bool (*prepare)(void);
    /* Returns 0 or a negated errno. */
    int (*start)(const struct agent_invitation *invitation);
    /* The connection has been closed. `memory` is what it had, or NULL. */
    void (*stop)(struct agent_memory *memory);
    /* Gives its memory back, after a stop. */
    void (*release)(void);
    /* In a forked child. The second follows if the child has got a connection of its own. */
    void (*reset_after_fork)(void);
    void (*start_after_fork)(void);
    /* Optional. The process ends of its own accord, with or without a connection. */
    void (*before_exit)(void);
    void (*before_unload)(void); /* optional */
};

/* Each library defines it. */
extern const struct trigger trigger;
