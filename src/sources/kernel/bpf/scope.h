/*
 * Which tasks belong to the target. The recorder marks those that it finds, and a task's mark goes
 * to its children as they are made, so the shortest is known from its first instruction.
 */
#pragma once

#include "captures.h"

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} cgroup SEC(".maps");

static __noinline bool is_in_scope(void)
{
    if (settings.scope == SCOPE_CGROUP)
        return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
    return settings.scope == SCOPE_EVERYTHING || is_followed(current_task());
}

SEC("tp_btf/sched_process_fork")
int follow_child(const uint64_t *arguments)
{
    pass_mark_on((void *)arguments[0], (void *)arguments[1]);
    return 0;
}

/* For the perf sampler's timers on the CPUs: perf writes a sample only if this returns 1. */
SEC("perf_event")
int keep_if_in_scope(void *context __attribute__((unused)))
{
    return is_in_scope();
}
