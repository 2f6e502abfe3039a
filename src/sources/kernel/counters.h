/* The perf events that are open on a target: on each of its threads, or on each CPU. */
#pragma once

#include "base/map.h"
#include "sources/events/perf_ring.h"
#include "sources/target/target.h"

typedef VECTOR(struct perf_ring) ring_list;

/* One event, to be opened as many times as the target takes. */
struct counter_plan {
    const char *name;
    struct perf_event_attr attributes;
    ring_list *rings; /* one for each CPU; NULL if `program` takes the samples instead */
    int program;
    /* For a clock that may move to the CPUs: the program that keeps it to the target. Else -1. */
    int cpu_program;
    struct id_list cpus_without; /* cores of a kind that lacks this hardware event */
};

struct counter {
    int descriptor;
    int cpu;
    uint32_t plan;
    int32_t pid; /* if it came from counters_add_task() */
};

typedef VECTOR(struct counter) counter_list;

struct counters {
    const struct target *target;
    bool per_cpu;                      /* events cover whole CPUs */
    bool follows_processes;            /* and not all that the events cover, where that is more */
    VECTOR(struct counter_plan) plans; /* the first gives the records of forks and mappings */
    counter_list open;
    counter_list cpu_timers; /* while there are any, they stand in for the threads' own clocks */
    struct map plan_by_id;   /* by the id that a sample bears */
    struct id_list covered_cpus;
    int cgroup; /* -1 unless the kernel can limit the events to it */
};

/*
 * Threads inherit events, so no other process is involved, but that takes a descriptor for each
 * thread and CPU. When there are not that many, the events go on the CPUs.
 */
void counters_init(struct counters *counters, const struct target *target, size_t event_count);
void counters_free(struct counters *counters);

/* How often the target's present threads have been given a CPU. */
uint64_t counters_count_switches(const struct counters *counters);
/* Before attaching: has the events go on the CPUs, if that is permitted. */
void counters_prefer_cpus(struct counters *counters);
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

/*
 * Lets timers on the CPUs take over from the threads' own clocks, or the other way round. Each
 * plan needs a `cpu_program` for that. It may be repeated, for threads that were born in the
 * change.
 */
void counters_time_on_cpus(struct counters *counters, bool on_cpus);

/* Covers a thread, or with a tid of 0 all of a process's, until an exec. The events start at once.
 */
bool counters_add_task(struct counters *counters, struct task_id task, struct profile *profile,
                       struct error *error);
void counters_remove_process(struct counters *counters, int32_t pid);

/* The read_format that a plan needs for these. */
#define COUNTER_READ_FORMAT                                                                        \
    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | READ_FORMAT_LOST)

/* Sums over the events of one plan, in the kernel's order. What it does not tell is 0. */
struct counter_totals {
    uint64_t count;
    uint64_t time_enabled, time_running; /* the second is less if it had to share the hardware */
    uint64_t lost;                       /* samples that did not fit into their ring */
};

struct counter_totals counters_read(const struct counters *counters, uint32_t plan);
/* An estimate of what it would have counted while other events had the hardware. */
uint64_t counter_totals_missed(const struct counter_totals *totals);
