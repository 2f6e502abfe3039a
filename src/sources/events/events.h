/* The events to record, from the names that the user gave. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "sources/events/probe_names.h"

#define DEFAULT_EVENT "cpu-clock"
/* The same clock, and the time that threads wait. */
#define WALL_EVENT "wall"

struct chosen_event {
    type_id type; /* in the profile, which has its name */
    uint32_t perf_type;
    uint64_t perf_config;
    uint64_t period;    /* 0 if the kernel adjusts it to reach `frequency` */
    uint64_t frequency; /* hertz */
    bool exclude_user, exclude_kernel;
    uint8_t precision;
    bool user_stack;
    bool lacks_stack; /* not even the kernel's, which costs several times as much as the event */
    bool counts_waiting;
    bool is_defined_probe; /* a tracepoint that is a kprobe or a uprobe of tracefs */
};

typedef VECTOR(struct chosen_event) event_list;

/* How often to sample what is not a tracepoint. */
struct event_rate {
    uint64_t frequency;
    bool frequency_given; /* otherwise software events other than clocks are all recorded */
    uint64_t period;      /* if not 0, it overrides the frequency */
};

/* kernel.perf_event_max_sample_rate, beyond which the kernel throttles an event. */
uint64_t events_rate_limit(void);
/* Lowers a default frequency that would be throttled, and notes that. */
struct event_rate events_permitted_rate(struct event_rate rate, struct profile *profile);

/*
 * `names` is perf's: "cycles:u,page-faults,sched:*". An event that is already there is skipped. One
 * that a runtime reports gets only its type in the profile.
 */
bool events_add(event_list *events, const char *names, const struct event_rate *rate,
                struct profile *profile, struct error *error);
/* The same, but the names of probes go to their own list. */
bool events_add_with_probes(event_list *events, probe_list *probes, const char *names,
                            const struct event_rate *rate, struct profile *profile,
                            struct error *error);
/* The scheduler's and the interrupts' tracepoints, without user stacks. */
bool events_add_scheduling(event_list *events, struct profile *profile, struct error *error);
/* What Trace Compass's other views of the kernel need, as far as this kernel has it. No stacks. */
bool events_add_kernel_views(event_list *events, struct profile *profile, struct error *error);

/* The event that counts waiting, or NULL. */
const struct chosen_event *events_wall(const event_list *events);
/* The first clock that counts all of a thread's CPU time, or NULL. */
const struct chosen_event *events_cpu_clock(const event_list *events);

bool event_is_tracepoint(const struct chosen_event *event);
bool event_is_clock(const struct chosen_event *event);
/* Whether it interrupts the target, as clocks and hardware counters do. */
bool event_interrupts(const struct chosen_event *event);
