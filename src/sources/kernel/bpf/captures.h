/* The maps, and the making of one capture of a task. */
#pragma once

#include "abi/bpf_settings.h"
#include "abi/python_walk.h"
#include "stack_copy.h"

enum {
    PID_NAMESPACE_DEPTH_MAX = 32,
    /* What a capture is charged at most. It forgives one during which a virtual CPU was paused. */
    CAPTURE_TIME_CAP = 1000000,
};

const volatile struct bpf_settings settings;

uint64_t lost_captures;
uint64_t python_key_salt;
uint64_t python_sent_keys[PYTHON_SENT_KEYS];

/* An event can interrupt the capture of a wait, but never one of its own kind on the same CPU. */
enum scratch_user {
    SCRATCH_OF_EVENTS,
    SCRATCH_OF_WAITS,
    SCRATCH_OF_SWEEP, /* there is one for all CPUs */
};

struct scratch {
    struct capture_record capture;
    uint64_t kernel_chain[CAPTURE_KERNEL_FRAMES_MAX];
    uint64_t copied;
    uint64_t paid_until; /* when the captures so far will have been within the pace */
    uint64_t switches;   /* of the task, as the capture began */
    struct wait_record wait;
    struct python_walk walk;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* An array, since the values of a per-CPU map stop at 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct scratch);
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, BPF_PROCESSES_MAX);
    __type(key, int32_t);
    __type(value, struct python_process);
} interpreters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, int32_t);
    __type(value, struct python_thread_cache);
} python_threads SEC(".maps");

static __always_inline struct scratch *scratch_for(enum scratch_user user)
{
    uint32_t slot =
        user * settings.cpu_count + (user == SCRATCH_OF_SWEEP ? 0 : bpf_get_smp_processor_id());
    return bpf_map_lookup_elem(&scratches, &slot);
}

#define is_other_task(host) (!__builtin_constant_p(!(host)) || (host))

/* Only the sweep reads another task. The compiler decides, or older verifiers would try both. */
ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    if (is_other_task(host))
        return bpf_copy_from_user_task(copy, size, (void *)address, host, 0) == 0;
    return bpf_probe_read_user(copy, size, (void *)address) == 0;
}

ABI_INLINE bool python_host_send_code(void *host __attribute__((unused)),
                                      struct python_code_record *record, uint64_t size)
{
    return bpf_ringbuf_output(&ring, record, at_most(size, sizeof *record), BPF_RB_NO_WAKEUP) == 0;
}

ABI_INLINE uint64_t *python_host_sent_keys(void *host __attribute__((unused)))
{
    return python_sent_keys;
}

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

/* A forked child has its parent's interpreter, before user space has heard of it. */
static __always_inline struct python_process *interpreter_of(struct task_struct *task, int32_t pid)
{
    struct python_process *process = bpf_map_lookup_elem(&interpreters, &pid);
    if (process || task->self_exec_id != task->real_parent->self_exec_id)
        return process;
    pid = visible_pid(task->real_parent);
    return bpf_map_lookup_elem(&interpreters, &pid);
}

/*
 * Not static, so that the verifier goes through it once, and not again for each turn of the loop.
 */
__noinline int take_python_step(struct python_walk *walk)
{
    return walk && python_walk_step(walk, NULL);
}

struct python_step {
    struct python_walk *walk;
    void *host;
};

static long step_python(uint32_t turn __attribute__((unused)), struct python_step *step)
{
    return !take_python_step(step->walk);
}

/* A task cannot be passed to a function that is not static. */
static long step_other_python(uint32_t turn __attribute__((unused)), struct python_step *step)
{
    return !python_walk_step(step->walk, step->host);
}

static __always_inline void walk_python(struct task_struct *task, struct scratch *scratch,
                                        void *host)
{
    struct capture_record *capture = &scratch->capture;
    struct python_walk *walk = &scratch->walk;
    const struct python_process *process = interpreter_of(task, capture->pid);
    if (!process)
        return;
    walk->process = *process;
    struct python_thread_cache *cache = bpf_map_lookup_elem(&python_threads, &capture->tid);
    if (cache)
        walk->cache = *cache;
    else
        walk->cache.runtime = 0;
    walk->key_salt = python_key_salt;
    __builtin_memcpy(walk->hints, capture->registers, sizeof walk->hints);
    walk->record.pid = capture->pid;

    python_walk_begin(walk, host, python_thread_id(task));
    struct python_step step = {walk, host};
    if (is_other_task(host))
        bpf_loop(PYTHON_STEPS_MAX, step_other_python, &step, 0);
    else
        bpf_loop(PYTHON_STEPS_MAX, step_python, &step, 0);

    if (cache)
        *cache = walk->cache;
    else
        bpf_map_update_elem(&python_threads, &capture->tid, &walk->cache, BPF_ANY);
    python_walk_report(walk, capture);
}

static __always_inline void capture_user(struct task_struct *task, struct scratch *scratch,
                                         void *host)
{
    /* In the middle of an exec the registers are the old program's and the memory is new. */
    if (task->flags & PF_KTHREAD || !task->mm || !task->mm->start_code)
        return;
    read_user_registers(task, &scratch->capture);
    if ((scratch->capture.flags & ~UNWINDABLE_FLAGS) == CAPTURE_HAS_USER)
        plan_stack_copies(task, &scratch->capture, host);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline uint64_t switches_of(struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

/* Waking the reader costs more than a capture. It also comes by itself now and then. */
static __always_inline uint64_t ring_wake_up_flag(uint64_t size)
{
    uint64_t filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool wake = filled % settings.wake_up_size < size && filled >= settings.wake_up_size;
    return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline bool send_capture(struct scratch *scratch, void *host)
{
    struct capture_record *capture = &scratch->capture;
    uint64_t head = at_most(sizeof *capture + capture->kernel_count * sizeof(uint64_t),
                            offsetof(struct scratch, copied));
    uint64_t python =
        at_most(capture->python_count * sizeof(struct python_entry), sizeof scratch->walk.entries);
    uint64_t stacks = capture->stacks[0].size + capture->stacks[1].size;
    uint64_t size = head + python + stacks + (stacks ? COPY_BLOCK : 0);

    struct bpf_dynptr record;
    if (bpf_ringbuf_reserve_dynptr(&ring, (uint32_t)size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return false;
    }
    /* After reserving, so that the reader has seen every record older than its own clock. */
    capture->time = bpf_ktime_get_ns();
    bpf_dynptr_write(&record, 0, capture, (uint32_t)head, 0);
    bpf_dynptr_write(&record, (uint32_t)head, scratch->walk.entries, (uint32_t)python, 0);
    copy_stack(&record, (uint32_t)(head + python), &capture->stacks[0], &scratch->copied, host);
    copy_stack(&record, (uint32_t)(head + python + capture->stacks[0].size), &capture->stacks[1],
               &scratch->copied, host);

    /* Another task may have run meanwhile, and torn the copy. */
    if (host && (is_on_cpu(host) || switches_of(host) != scratch->switches)) {
        bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_ringbuf_submit_dynptr(&record, ring_wake_up_flag(size));
    return true;
}

/* False if the task cannot be seen from the recorder's namespace. */
static __always_inline bool begin_capture(struct task_struct *task, struct scratch *scratch,
                                          uint32_t event, uint64_t period)
{
    struct capture_record *record = &scratch->capture;
    __builtin_memset(record, 0, offsetof(struct capture_record, registers));
    record->kind = RECORD_CAPTURE;
    record->event = event;
    record->period = period;
    record->pid = visible_pid(task);
    record->tid = visible_id(task);
    record->cpu = (int32_t)bpf_get_smp_processor_id();
    return record->pid >= 0;
}

/* Adds the user's part and sends it. `host` is the task, or NULL if that is the current one. */
static __always_inline bool finish_capture(struct task_struct *task, struct scratch *scratch,
                                           void *host)
{
    scratch->switches = switches_of(task);
    capture_user(task, scratch, host);
    if (scratch->capture.flags == CAPTURE_HAS_USER)
        walk_python(task, scratch, host);
    return send_capture(scratch, host);
}

/* Not static, so that the verifier goes through it once, and not for each way of getting here. */
__noinline int finish_own_capture(int user)
{
    struct scratch *scratch = scratch_for(user);
    return scratch && finish_capture(bpf_get_current_task_btf(), scratch, NULL);
}

static __noinline bool finish_other_capture(struct task_struct *task, struct scratch *scratch)
{
    return finish_capture(task, scratch, task);
}

static __always_inline void pay_for_capture(struct scratch *scratch, uint64_t start,
                                            uint64_t pace_factor)
{
    scratch->paid_until = (scratch->paid_until > start ? scratch->paid_until : start) +
                          pace_factor * at_most(bpf_ktime_get_ns() - start, CAPTURE_TIME_CAP);
}
