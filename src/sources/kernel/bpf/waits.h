/*
 * Times the waits of threads, for --wall. It is loaded only where bpf_features_time_waits() holds.
 *
 * A switch only reads the clock. Once a thread's waits add up to a period, the wait that got it
 * there is sampled. That is known when the wait ends, but another task's memory is then in place,
 * so the user stack is captured a moment later, by the thread itself and before it can change.
 * Waits that go on are sampled by a sweep over all tasks, which the recorder runs.
 *
 * Before Linux 6.16 no tracepoint fires as a thread resumes, so the end of the system call has to
 * do. Other waits, such as for a CPU, are then captured early, as they begin, and at most once in a
 * period; the time of the rest goes to the next that is.
 */
#pragma once

#include "scope.h"

enum {
    /* Captures of waits may take this part of a CPU, after a burst. */
    WAIT_PACE_FACTOR = 25,
    WAIT_PACE_BURST = 50000000,
    THINNED_WEIGHT_MAX = 1000000000,
    SWITCH_COUNT_STEP = 32,
};

struct wait_times {
    uint64_t blocked, runnable;
};

struct waiter {
    uint64_t serial;   /* of its latest wait */
    uint64_t since;    /* up to when that wait is counted; 0 on a CPU. Claimed atomically. */
    uint64_t woken_at; /* 0 while it is blocked */
    uint32_t task_state;
    uint32_t is_early;
    struct wait_times unsampled[2]; /* by `is_early` */
    uint64_t captured, captured_at; /* the wait whose user stack the recorder has */
    uint64_t swept;                 /* and whose kernel stack */
    uint64_t exec_id;
    bool is_due; /* `record` is to be sent when the thread has resumed */
    struct wait_record record;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct waiter);
} waiters SEC(".maps");

/* The latest sweep found the ring full. */
bool sweep_is_unfinished;
/* Of all waiters, in steps, so that CPUs seldom contend for it. */
uint64_t switch_count;
/* Those with `is_due`. Mostly there are none, which spares every task of the machine a look-up. */
uint64_t due_waiters;

static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
    return bpf_task_storage_get(&waiters, task, NULL, 0);
}

/* It starts at a random point of a period, which is fair to threads that wait for less. */
static __always_inline struct waiter *enrol(struct task_struct *task)
{
    struct waiter *waiter =
        bpf_task_storage_get(&waiters, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!waiter || waiter->serial)
        return NULL;
    waiter->serial = 1;
    waiter->unsampled[0].blocked = bpf_get_prandom_u32() % settings.wait_period;
    waiter->unsampled[0].runnable = bpf_get_prandom_u32() % settings.wait_period;
    return waiter;
}

static __always_inline void read_system_call(struct task_struct *task, struct wait_record *wait)
{
    wait->call = system_call_number(task);
    wait->arguments[0] = system_call_argument(task, 0);
    wait->arguments[1] = system_call_argument(task, 1);
}

static __always_inline void begin_wait(struct task_struct *task, struct waiter *waiter,
                                       uint32_t task_state, uint64_t now)
{
    if (!settings.sees_resumption) {
        read_system_call(task, &waiter->record);
        waiter->is_early = !task_state || task_state & TASK_HALTED || waiter->record.call < 0;
    }
    waiter->task_state = task_state;
    waiter->woken_at = task_state ? 0 : now;
    waiter->since = now;
}

static __always_inline struct wait_times split_wait(const struct waiter *waiter, uint64_t from,
                                                    uint64_t to)
{
    uint64_t woken_at = waiter->woken_at;
    uint64_t border = !woken_at || woken_at > to ? to : woken_at < from ? from : woken_at;
    return (struct wait_times){border - from, to - border};
}

/* The task must be off its CPU. */
static __always_inline void describe_wait(struct task_struct *task, const struct waiter *waiter,
                                          struct wait_record *record, bool with_kernel)
{
    record->serial = waiter->serial;
    record->is_stopped = waiter->task_state & TASK_HALTED;
    read_system_call(task, record);
    long size = with_kernel
                    ? bpf_get_task_stack(task, record->kernel_chain, sizeof record->kernel_chain, 0)
                    : 0;
    record->kernel_count = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
}

static __noinline void send_wait(struct task_struct *task, struct wait_record *record)
{
    record->kind = RECORD_WAIT;
    record->pid = visible_pid(task);
    record->tid = visible_id(task);
    uint64_t size = at_most(offsetof(struct wait_record, kernel_chain) +
                                record->kernel_count * sizeof(uint64_t),
                            sizeof *record);
    record->time = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&ring, record, size, ring_wake_up_flag(size)))
        add_atomically(&lost_captures, 1);
}

/* The capture bears the wait's serial number in place of a period. */
static __always_inline void capture_own_wait(struct task_struct *task, struct waiter *waiter,
                                             struct scratch *scratch, uint64_t serial)
{
    uint64_t start = bpf_ktime_get_ns();
    if (begin_capture(task, scratch, WAIT_STACK_EVENT, serial) &&
        finish_own_capture(SCRATCH_OF_WAITS, true))
        waiter->captured = serial;
    waiter->captured_at = start;
    pay_for_capture(scratch, start, WAIT_PACE_FACTOR);
}

/* Beyond the pace, light samples are kept by chance and made heavier, so that sums stay true. */
static __always_inline bool survives_thinning(const struct scratch *scratch,
                                              struct wait_record *record)
{
    uint64_t allowed = bpf_ktime_get_ns() + WAIT_PACE_BURST;
    uint64_t weight = record->blocked + record->runnable;
    if (scratch->paid_until <= allowed || !weight)
        return true;
    uint64_t factor = at_most(scratch->paid_until - allowed, THINNED_WEIGHT_MAX) / weight + 1;
    record->blocked *= factor;
    record->runnable *= factor;
    return bpf_get_prandom_u32() % factor == 0;
}

static __always_inline void sample_ended_wait(struct task_struct *task, struct waiter *waiter)
{
    waiter->is_due = false;
    add_atomically(&due_waiters, -1);
    struct scratch *scratch = scratch_for(SCRATCH_OF_WAITS);
    if (!scratch || !survives_thinning(scratch, &waiter->record))
        return;
    /* After an execve() the stack that waited is gone. */
    if (waiter->exec_id == task->self_exec_id)
        capture_own_wait(task, waiter, scratch, waiter->record.serial);
    send_wait(task, &waiter->record);
}

static __always_inline void capture_early(struct task_struct *task, struct waiter *waiter,
                                          uint64_t now)
{
    if (!waiter->is_early || now - waiter->captured_at < settings.wait_period)
        return;
    struct scratch *scratch = scratch_for(SCRATCH_OF_WAITS);
    if (scratch && scratch->paid_until < now + WAIT_PACE_BURST)
        capture_own_wait(task, waiter, scratch, waiter->serial);
}

static __always_inline void switch_out(struct task_struct *task, struct waiter *waiter,
                                       bool is_preempted, uint64_t now)
{
    /* One system call can wait many times. */
    if (!settings.sees_resumption && waiter->is_due)
        sample_ended_wait(task, waiter);
    if (task->flags & PF_EXITING)
        return;
    if (++waiter->serial % SWITCH_COUNT_STEP == 0)
        add_atomically(&switch_count, SWITCH_COUNT_STEP);
    begin_wait(task, waiter, is_preempted ? 0 : task->__state, now);
    if (!settings.sees_resumption)
        capture_early(task, waiter, now);
}

static __always_inline uint64_t take_whole_periods(uint64_t *time)
{
    uint64_t whole = *time - *time % settings.wait_period;
    *time -= whole;
    return whole;
}

static __always_inline void switch_in(struct task_struct *task, struct waiter *waiter, uint64_t now)
{
    uint64_t since = __sync_lock_test_and_set(&waiter->since, 0);
    if (!since || since > now)
        return;
    struct wait_times times = split_wait(waiter, since, now);
    struct wait_times *unsampled = &waiter->unsampled[waiter->is_early & 1];
    unsampled->blocked += times.blocked;
    unsampled->runnable += times.runnable;
    bool has_stack = waiter->captured == waiter->serial;
    if ((unsampled->blocked < settings.wait_period && unsampled->runnable < settings.wait_period) ||
        (waiter->is_early && !has_stack))
        return;
    struct wait_record *record = &waiter->record;
    record->blocked = take_whole_periods(&unsampled->blocked);
    record->runnable = take_whole_periods(&unsampled->runnable);
    describe_wait(task, waiter, record, true);
    waiter->exec_id = task->self_exec_id;
    if (has_stack) {
        send_wait(task, record);
    } else if (!waiter->is_due) {
        waiter->is_due = true;
        add_atomically(&due_waiters, 1);
    }
}

SEC("tp_btf/sched_switch")
int on_switch(const uint64_t *arguments)
{
    struct task_struct *previous = (void *)arguments[1];
    struct task_struct *next = (void *)arguments[2];
    uint64_t now = 0;
    struct waiter *waiter = waiter_of(previous);
    if (waiter) {
        now = bpf_ktime_get_ns();
        switch_out(previous, waiter, (uint8_t)arguments[0], now);
    }
    waiter = waiter_of(next);
    if (waiter)
        switch_in(next, waiter, now ?: bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wake_up(const uint64_t *arguments)
{
    struct waiter *waiter = waiter_of((void *)arguments[0]);
    if (waiter && !waiter->woken_at)
        waiter->woken_at = bpf_ktime_get_ns();
    return 0;
}

static __always_inline int resume(void)
{
    if (!due_waiters)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct waiter *waiter = waiter_of(task);
    if (waiter && waiter->is_due)
        sample_ended_wait(task, waiter);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resumption(void *context __attribute__((unused)))
{
    return resume();
}

SEC("tp_btf/sys_exit")
int on_call_end(void *context __attribute__((unused)))
{
    return resume();
}

SEC("tp_btf/sched_process_fork")
int on_fork(const uint64_t *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    struct waiter *waiter = waiter_of((void *)arguments[0]) ? enrol(child) : NULL;
    if (waiter)
        begin_wait(child, waiter, 0, bpf_ktime_get_ns());
    return 0;
}

/* A command counts from its exec on. */
SEC("tp_btf/sched_process_exec")
int on_exec(const uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    if (is_followed(task))
        enrol(task);
    return 0;
}

static __always_inline void sample_lasting_wait(struct task_struct *task, struct waiter *waiter)
{
    struct scratch *scratch = scratch_for(SCRATCH_OF_SWEEP);
    uint64_t serial = *(volatile uint64_t *)&waiter->serial;
    uint64_t since = *(volatile uint64_t *)&waiter->since;
    uint64_t now = bpf_ktime_get_ns();
    if (!scratch || !since || since + settings.wait_period > now || is_on_cpu(task))
        return;
    if (waiter->captured != serial) {
        if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
            bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2) {
            sweep_is_unfinished = true;
            return;
        }
        if (!begin_capture(task, scratch, WAIT_STACK_EVENT, serial) ||
            !finish_other_capture(task, scratch))
            return;
        waiter->captured_at = now;
        waiter->swept = 0;
    }
    struct wait_record *record = &scratch->wait;
    struct wait_times times = split_wait(waiter, since, now);
    record->blocked = times.blocked;
    record->runnable = times.runnable;
    describe_wait(task, waiter, record, waiter->swept != serial);
    if (__sync_val_compare_and_swap(&waiter->since, since, now) != since)
        return;
    waiter->captured = waiter->swept = record->serial = serial;
    send_wait(task, record);
}

/* The sweep may sleep, and so may not go from a thread to its main thread. This goes before it. */
SEC("iter/task")
int mark_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (task && is_followed(task))
        mark(task);
    return 0;
}

/* It also takes in the threads that were there before us. */
SEC("iter.s/task")
int sweep(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->flags & (PF_KTHREAD | PF_EXITING))
        return 0;
    struct waiter *waiter = waiter_of(task);
    if (waiter) {
        sample_lasting_wait(task, waiter);
        return 0;
    }
    waiter = is_marked(task) ? enrol(task) : NULL;
    if (waiter && !is_on_cpu(task))
        begin_wait(task, waiter, task->__state, bpf_ktime_get_ns());
    return 0;
}
