/*
 * The session of a library that a region has loaded: that of the heap, or of the call hooks. The
 * program's calls can be redirected to only one library, so libstackwell.so passes on what it
 * learns from them.
 */
#pragma once

#include "abi/agent.h"

struct companion {
    int (*join)(const struct agent_invitation *invitation, enum agent_origin origin);
    void (*leave)(void);
    bool (*withdraw)(enum agent_withdrawal withdrawal);
    bool (*is_active)(void);
    void (*before_sandbox)(void);
    /* The rest may be NULL. */
    void (*before_unload)(void);
    void (*after_unload)(void);
    void (*before_exit)(void);
    void (*hook_python)(const char *own_folder); /* see region_hook_python() */
};

#define COMPANION_SYMBOL "stackwell_companion"
