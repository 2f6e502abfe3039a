/* What tracing itself has added to the times, going by the cost that was measured for one call. */
#pragma once

#include "analysis/totals.h"

/* The sampler of a trace whose hooks are probes. */
#define PROBES_NAME "probes"

/* Times are in nanoseconds. */
struct hook_costs {
    /* By kind of code; 0 unless it has both calls that the filters have left and a measured cost.
     */
    uint64_t per_call[CODE_JIT + 1], calls[CODE_JIT + 1];
    uint64_t of_calls_shown;

    /* Of whole runs, whatever the filters. Both are 0 unless every recording has the figures. */
    uint64_t hook_time; /* an estimate, and never more than the CPU time */
    uint64_t cpu_time;  /* that the kernel charged to the traced processes, with the hooks */
};

struct hook_costs hook_costs(const struct totals *totals);

/* A sentence for the reader, which the caller frees, or NULL if no cost is known. */
char *hook_costs_remark(const struct totals *totals);
