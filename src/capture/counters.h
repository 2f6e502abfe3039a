/* The perf events that are open on a target: on each of its threads, or on each CPU. */
#pragma once

#include "base/map.h"
#include "capture/perf_ring.h"
#include "capture/target.h"

typedef VECTOR(struct perf_ring) ring_list;

/* One event, to be opened as many times as the target takes. */
struct counter_plan {
    const char *name;
    struct perf_event_attr attributes;
    ring_list *rings; /* one for each CPU; NULL if `program` takes the samples instead */
    int program;
};

struct counter {
    int descriptor;
    int cpu;
    uint32_t plan;
};

typedef VECTOR(struct counter) counter_list;

struct counters {
    const struct target *target;
    bool per_cpu;                      /* events cover whole CPUs */
    bool follows_processes;            /* and not all that the events cover, where that is more */
    VECTOR(struct counter_plan) plans; /* the first gives the records of forks and mappings */
    counter_list open;
    struct map plan_by_id; /* by the id that a sample bears */
    struct id_list covered_cpus;
    int cgroup; /* -1 unless the kernel can limit the events to it */
};

/*
 * Threads inherit events, so no other process is involved, but that takes a descriptor for each
 * thread and CPU. When there are not that many, the events go on the CPUs.
 */
void counters_init(struct counters *counters, const struct target *target, size_t event_count);
void counters_free(struct counters *counters);

/* Opens every plan. The first starts at once, the others when they are enabled or at the exec. */
bool counters_attach(struct counters *counters, struct profile *profile, struct error *error);
void counters_enable(const struct counters *counters, bool enabled);
/*
 * Replaces the threads' events by events on the CPUs, or leaves them if that fails. Either way, the
 * records of a moment are lost.
 */
void counters_move_to_cpus(struct counters *counters);
/* Covers the CPUs that have come online. One that went offline has lost its events for good. */
void counters_follow_cpus(struct counters *counters);

/* The samples that did not fit into their rings, where the kernel tells. */
uint64_t counters_lost(const struct counters *counters);
