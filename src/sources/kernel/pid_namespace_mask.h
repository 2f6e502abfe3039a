/*
 * Keeps the scheduler's timeline of a PID namespace whole, without telling of the tasks outside it.
 *
 * Tracepoints name tasks by the kernel's own numbers, which do not say whether a task is inside.
 * perf's record of a context switch does, but it follows sched_switch. So each sched_switch is held
 * until that record comes. Then whatever is not inside becomes task 0, like the idle task.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "perf/record.h"

/* A zeroed one is ready. */
struct outsiders {
    struct map held;     /* of struct held_switch, by CPU */
    struct map expected; /* the task that each CPU was last reported to switch to */
    struct map insiders; /* the kernel's numbers of the tasks that were seen to be inside */
    struct map requests; /* those of insiders that a disk has not completed, by device and sector */
};

/* The two tasks of a switch by perf's numbers: 0 if idle or outside, and -1 if already reaped. */
struct switch_tasks {
    int32_t previous, next;
};

void outsiders_free(struct outsiders *outsiders);

bool type_is_switch(const struct event_type *type);

void outsiders_hold_switch(struct outsiders *outsiders, int32_t cpu,
                           const struct perf_record *record);
/* NULL if none is held. The record lasts until the next one of that CPU is held. */
const struct perf_record *outsiders_take_switch(struct outsiders *outsiders, int32_t cpu);
/*
 * Takes each of perf's records of a switch: one as a task leaves, then one as the next arrives.
 * True if an insider arrives by a switch that the kernel did not report, as when a filter that
 * someone else has set keeps it quiet about the task that left.
 */
bool outsiders_missed_switch(struct outsiders *outsiders, int32_t cpu, bool is_arrival,
                             struct switch_tasks tasks);

/* Erases the fields of each task that is not inside. False if neither is. */
bool outsiders_mask_switch(struct outsiders *outsiders, const struct event_type *type,
                           struct buffer *payload, struct switch_tasks tasks);
/* For a tracepoint that an insider has fired: whether it is about a task not seen to be inside. */
bool outsiders_are_subject(struct outsiders *outsiders, const struct event_type *type,
                           struct cursor payload);

bool type_is_disk_request(const struct event_type *type);
/*
 * A request is issued and completed by whichever task comes by. This tells whether an insider has
 * made it, and erases the task's fields unless it `is_inside` itself.
 */
bool outsiders_mask_request(struct outsiders *outsiders, const struct event_type *type,
                            struct buffer *payload, bool is_inside);
