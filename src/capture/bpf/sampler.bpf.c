/* Runs when an event fires, and puts one capture of the current thread into the ring. */
#include "abi/bpf_settings.h"
#include "abi/python_walk.h"
#include "stack_copy.h"

/* The kernel keeps its helpers for reading memory from programs under other licences. */
char program_license[] SEC("license") = "Dual MIT/GPL";

enum {
    PID_NAMESPACE_DEPTH_MAX = 32,
    ANCESTORS_MAX = 6,
    /*
     * Captures that interrupt may take a quarter of a CPU, after a burst of a few milliseconds.
     * The cap forgives one during which a virtual CPU was paused.
     */
    PACE_FACTOR = 4,
    PACE_BURST = 10000000,
    CAPTURE_TIME_CAP = 1000000,
};

const volatile struct bpf_settings settings;

uint64_t lost_captures;
uint64_t python_key_salt;
uint64_t python_sent_keys[PYTHON_SENT_KEYS];

/* The kernel never runs two of these programs at once on one CPU. */
struct scratch {
    struct capture_record capture;
    uint64_t kernel_chain[CAPTURE_KERNEL_FRAMES_MAX];
    uint64_t copied;
    uint64_t paid_until; /* when the captures so far will have been within the pace */
    struct python_walk walk;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Indexed by CPU, since the values of a per-CPU map stop at 32 KiB. */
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

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, BPF_PROCESSES_MAX);
    __type(key, int32_t);
    __type(value, uint8_t);
} followed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} cgroup SEC(".maps");

ABI_INLINE bool host_read(void *host __attribute__((unused)), void *copy, uint32_t size,
                          uint64_t address)
{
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

/* Not static, so that the verifier goes through it once, and not again for each turn of the loop. */
__noinline int take_python_step(struct python_walk *walk)
{
    return walk && python_walk_step(walk, NULL);
}

static long step_python(uint32_t turn __attribute__((unused)), struct scratch **scratch)
{
    return !take_python_step(&(*scratch)->walk);
}

static __noinline void walk_python(struct task_struct *task, struct scratch *scratch)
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

    python_walk_begin(walk, NULL, python_thread_id(task));
    struct scratch *argument = scratch;
    bpf_loop(PYTHON_STEPS_MAX, step_python, &argument, 0);

    if (cache)
        *cache = walk->cache;
    else
        bpf_map_update_elem(&python_threads, &capture->tid, &walk->cache, BPF_ANY);
    python_walk_report(walk, capture);
}

static __noinline void capture_user(struct task_struct *task, struct scratch *scratch)
{
    /* In the middle of an exec the registers are the old program's and the memory is new. */
    if (task->flags & PF_KTHREAD || !task->mm || !task->mm->start_code)
        return;
    read_user_registers(task, &scratch->capture);
    if (scratch->capture.flags == CAPTURE_HAS_USER)
        plan_stack_copies(task, &scratch->capture);
}

static __noinline bool send_capture(struct scratch *scratch)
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
    copy_stack(&record, (uint32_t)(head + python), &capture->stacks[0], &scratch->copied);
    copy_stack(&record, (uint32_t)(head + python + capture->stacks[0].size), &capture->stacks[1],
               &scratch->copied);

    /* Waking the reader costs more than a capture. It also comes by itself now and then. */
    uint64_t filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool wake = filled % settings.wake_up_size < size && filled >= settings.wake_up_size;
    bpf_ringbuf_submit_dynptr(&record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return true;
}

static __noinline void capture(void *context, uint32_t event, uint64_t period, bool paced,
                               bool in_kernel)
{
    struct task_struct *task = bpf_get_current_task_btf();
    int32_t pid = visible_pid(task);
    if (pid < 0)
        return;
    uint32_t cpu = bpf_get_smp_processor_id();
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
    if (!scratch)
        return;
    uint64_t start = bpf_ktime_get_ns();
    if (paced && scratch->paid_until > start + PACE_BURST) {
        __sync_fetch_and_add(&lost_captures, 1);
        return;
    }

    struct capture_record *record = &scratch->capture;
    __builtin_memset(record, 0, offsetof(struct capture_record, registers));
    record->kind = RECORD_CAPTURE;
    record->event = event;
    record->period = period;
    record->pid = pid;
    record->tid = visible_id(task);
    record->cpu = (int32_t)bpf_get_smp_processor_id();
    long size = in_kernel
                    ? bpf_get_stack(context, scratch->kernel_chain, sizeof scratch->kernel_chain, 0)
                    : 0;
    record->kernel_count = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
    capture_user(task, scratch);
    if (record->flags == CAPTURE_HAS_USER)
        walk_python(task, scratch);
    /* A tracepoint has no period here. Its sample is not lost with its stack. */
    if (!send_capture(scratch) && period)
        __sync_fetch_and_add(&lost_captures, 1);

    if (paced)
        scratch->paid_until = (scratch->paid_until > start ? scratch->paid_until : start) +
                              PACE_FACTOR * at_most(bpf_ktime_get_ns() - start, CAPTURE_TIME_CAP);
}

static __noinline bool is_in_scope(void)
{
    if (settings.scope == SCOPE_CGROUP)
        return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
    if (settings.scope == SCOPE_EVERYTHING)
        return true;
    /* Ancestors count too, for a child that user space has not heard of yet. */
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    for (int i = 0; i < ANCESTORS_MAX; i++, task = BPF_CORE_READ(task, real_parent)) {
        int32_t pid = visible_pid(task);
        if (bpf_map_lookup_elem(&followed, &pid))
            return true;
    }
    return false;
}

/* Returning 0 keeps perf from writing a sample of its own. */
#define COUNTER_PROGRAM(slot)                                                                      \
    SEC("perf_event") int on_counter_##slot(struct bpf_perf_event_data *context)                   \
    {                                                                                              \
        if (!settings.counters_in_scope || is_in_scope())                                          \
            capture(context, settings.counter_events[slot], context->sample_period ?: 1,           \
                    settings.paced_slots >> (slot)&1, was_in_kernel(context));                     \
        return 0;                                                                                  \
    }
FOR_EACH_COUNTER_SLOT(COUNTER_PROGRAM)

/*
 * Gives only the stack. perf then writes the fields, and the reader joins the two. It must return
 * 1, or the tracepoint would be withheld from every user of perf on the machine.
 */
SEC("tracepoint")
int on_tracepoint(void *context)
{
    if (is_in_scope())
        capture(context, (uint32_t)bpf_get_attach_cookie(context), 0, false, true);
    return 1;
}
