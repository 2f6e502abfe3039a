/* What is left of a read or a write that would have gone on, had the thread not been stopped. */
#pragma once

#include "sources/ptrace/restart/trampoline.h"

enum remainder {
    REMAINDER_NONE, /* the call has ended as it would have anyway */
    REMAINDER_PLANNED,
    REMAINDER_UNKNOWN, /* it may have been cut short, and cannot be carried on */
};

/* For the call that the thread is leaving. A plan is in `rest` and `detour`. */
enum remainder remainder_plan(int32_t tid, const struct machine_state *state,
                              struct system_call *rest, struct detour *detour);
