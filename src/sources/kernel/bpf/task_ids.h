/* The numbers by which the recorder knows tasks. */
#pragma once

#include "abi/bpf_settings.h"
#include "kernel_types.h"

enum {
    PID_NAMESPACE_DEPTH_MAX = 32,
};

const volatile struct bpf_settings settings;

/* It is not static, so that it is verified once, and so it takes a `struct pid` as a number. */
__noinline int32_t id_in_namespace(uint64_t address)
{
    struct pid *pid = (struct pid *)address;
    unsigned level = BPF_CORE_READ(pid, level);
    struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    for (unsigned i = 0; i <= level && i <= PID_NAMESPACE_DEPTH_MAX; i++) {
        /* Or the compiler may count down from the level, and older verifiers see no end. */
        __asm__ volatile("" : "+r"(i));
        struct upid number;
        bpf_probe_read_kernel(&number, sizeof number, numbers + i);
        struct pid_namespace *namespace = number.ns;
        if (BPF_CORE_READ(namespace, ns.inum) == settings.pid_namespace)
            return number.nr;
    }
    return -1;
}

/* A task's number in the recorder's namespace, or -1 if it cannot be seen from there. */
static __always_inline int32_t visible_id(struct task_struct *task)
{
    return settings.pid_namespace ? id_in_namespace((uint64_t)BPF_CORE_READ(task, thread_pid))
                                  : BPF_CORE_READ(task, pid);
}

static __always_inline int32_t visible_pid(struct task_struct *task)
{
    return visible_id(BPF_CORE_READ(task, group_leader));
}
