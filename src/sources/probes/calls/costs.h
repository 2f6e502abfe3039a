/* What a probe costs on this machine, measured on instructions of our own. */
#pragma once

#include "sources/probes/prober.h"

/* In nanoseconds. */
struct probe_costs {
    uint64_t emulated, stepped;
};

/*
 * It leaves records with our own pid in the ring. The probes are added to those that the placement
 * removes later, since that takes a while.
 */
bool probe_costs_measure(struct probe_costs *costs, struct placement *placement,
                         struct error *error);

static inline uint64_t probe_cost(const struct probe_costs *costs, unsigned flags)
{
    return flags & PROBE_IS_STEPPED ? costs->stepped : costs->emulated;
}
