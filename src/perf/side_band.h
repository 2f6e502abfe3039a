/* Passes perf's records of forks, execs, exits, mappings and kernel symbols to a resolver. */
#pragma once

#include "perf/record.h"
#include "resolve/resolver.h"

/* The body of a FORK or EXIT record. */
struct perf_task_change {
    int32_t pid, tid;
    struct fork parent;
};

struct perf_task_change perf_parse_task_change(const struct perf_record *record);

/* Ignores other records, and those about a task that has no number in our PID namespace. */
void perf_apply_side_band(struct resolver *resolver, const struct perf_record *record,
                          struct moment moment);
