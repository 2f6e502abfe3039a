/* Finds the instructions on which a probe sees each call begin, or go on in its caller. */
#pragma once

#include "sources/probes/code/code_file.h"

struct landing {
    struct probe_instruction instruction; /* it has no size if no probe can be placed */
    int32_t stack_change;                 /* of the instructions that come before it */
    bool is_in_loop; /* it starts its function, and also a loop, so it does not run only once */
};

enum landing_flags {
    /* The probe may come a few instructions later, on one that the kernel need not single-step. */
    LANDING_MAY_MOVE = 1,
    /* Some kernels emulate a call without regard to a shadow stack. */
    LANDING_AVOIDS_CALLS = 2,
};

/* `body` has the function's instructions, with those of its cold parts. It may be empty. */
struct landing landing_of_entry(struct code_file *file, struct address_range function,
                                const probe_instruction_list *body, unsigned flags);
struct landing landing_of_return_site(const struct code_file *file, uint64_t address,
                                      unsigned flags);
