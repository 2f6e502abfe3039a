/* The numbers by which the recorder knows tasks. */
#pragma once

#include "abi/bpf_settings.h"
#include "kernel_types.h"

enum {
    PID_NAMESPACE_DEPTH_MAX = 32,
};

const volatile struct bpf_settings settings;

/* A task's number in the recorder's namespace, or -1 if it cannot be seen from there. */
static __noinline int32_t visible_id(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return BPF_CORE_READ(task, pid);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    unsigned level = BPF_CORE_READ(pid, level);
    struct upid *number = __builtin_preserve_access_index(&pid->numbers[0]);
    for (unsigned i = 0; i <= level && i <= PID_NAMESPACE_DEPTH_MAX; i++, number++)
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    return -1;
}

static __always_inline int32_t visible_pid(struct task_struct *task)
{
    return visible_id(BPF_CORE_READ(task, group_leader));
}
