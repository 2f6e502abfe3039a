/* What a trace by probes says about itself: what it costs, and what is missing and why. */
#pragma once

#include "sources/probes/calls/costs.h"
#include "sources/probes/calls/plan.h"

struct probe_totals {
    struct probe_costs costs;
    uint64_t time;       /* that all probes have cost the target, in nanoseconds */
    uint64_t unrecorded; /* calls that found the ring full */
    bool has_switched_stacks;
};

size_t count_probed_functions(const struct placement *placement);
/* Fails if there is nothing to probe, or too much. */
bool check_plans(const struct placement *placement, const struct call_planner *planner,
                 bool may_come_later, struct error *error);

/* These two write to standard error. `share` is of one CPU, which the probes take from the target.
 */
void print_start(const struct placement *placement, const struct probe_costs *costs);
void print_slowdown(double share, double hits_per_second);

void add_probe_notes(const struct prober *prober, const struct call_planner *planner,
                     const struct probe_totals *totals);
