/* How much of an event is waiting: by what was waited for, and by the function that waited. */
#pragma once

#include "analysis/totals.h"
#include "profile/wait.h"

struct wait_site {
    enum wait wait;
    /* The innermost that is the program's own, and not of the kernel or a runtime. 0 for none. */
    function_id function;
    uint64_t weight;
};

struct wait_costs {
    uint64_t by_wait[WAIT_COUNT];
    VECTOR(struct wait_site) sites; /* largest first; empty if nothing waited */
};

struct wait_costs wait_costs(const struct totals *totals);
void wait_costs_free(struct wait_costs *costs);
