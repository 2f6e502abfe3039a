/* What tracing itself has added to the times, going by the cost that was measured for one call. */
#pragma once

#include "analysis/totals.h"

struct hook_cost {
    enum code_kind kind;
    uint64_t per_call; /* nanoseconds */
    uint64_t calls;    /* that the filters have left */
};

typedef VECTOR(struct hook_cost) hook_cost_list;

/* One for each kind of code that has both calls and a measured cost. */
hook_cost_list hook_costs(const struct totals *totals);
void hook_cost_list_free(hook_cost_list *costs);

/* Of whole runs, in nanoseconds. No filter changes it, since CPU time is not known for each call.
 */
struct hook_overhead {
    uint64_t hook_time; /* an estimate, and never more than the CPU time */
    uint64_t cpu_time;  /* that the kernel charged to the traced processes, with the hooks */
};

/* False unless every recording of the profile has the figures. */
bool hook_overhead(const struct totals *totals, struct hook_overhead *overhead);

/* A sentence for the reader, which the caller frees, or NULL if no cost is known. */
char *hook_costs_remark(const struct totals *totals);
