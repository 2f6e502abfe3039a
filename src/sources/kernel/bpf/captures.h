/*
 * The maps, and the making of one capture of a task.
 *
 * The verifier goes through a function that is not static once, however often and in whatever state
 * it is called. So each stage of a capture is one, and so is the body of each long loop. Older
 * kernels pass only numbers to such functions, and so they get the slot of their scratch.
 */
#pragma once

#include "python_calls.h"

#include "abi/probes.h"
#include "abi/python_walk.h"
#include "stack_copy.h"
#include "thread_caches.h"

enum {
    PYTHON_STEPS_AT_ONCE = 256,
    /* What a capture is charged at most. It forgives one during which a virtual CPU was paused. */
    CAPTURE_TIME_CAP = 1000000,
};

uint64_t lost_captures;
uint64_t python_key_salt;

/* A global variable of this size would be copied into the kernel. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, PYTHON_SENT_KEYS * sizeof(uint64_t));
} sent_keys SEC(".maps");

/* An event can interrupt the capture of a wait, but never one of its own kind on the same CPU. */
enum scratch_user {
    SCRATCH_OF_EVENTS,
    SCRATCH_OF_WAITS,
    SCRATCH_OF_SWEEP, /* there is one for all CPUs */
};

struct scratch {
    struct capture_record capture;
    uint64_t kernel_chain[CAPTURE_KERNEL_FRAMES_MAX];
    struct stack_piece piece;
    uint64_t paid_until; /* when the captures so far will have been within the pace */
    uint64_t switches;   /* of the task, as the capture began */
    struct wait_record wait;
    /* For event_probes.h. */
    uint64_t claims;
    uint64_t operands[NO_FETCH_REGISTER + 1];
    struct fields_record fields;
    char texts[FETCHED_TEXTS_MAX][FETCHED_TEXT_SIZE]; /* they are sent with the fields */
    uint32_t slot;                                    /* its own, during a walk */
    struct python_walk walk;
};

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

static __always_inline uint32_t scratch_slot(enum scratch_user user)
{
    return user * settings.cpu_count + (user == SCRATCH_OF_SWEEP ? 0 : bpf_get_smp_processor_id());
}

static __always_inline struct scratch *scratch_at(uint32_t slot)
{
    return bpf_map_lookup_elem(&scratches, &slot);
}

static __always_inline struct scratch *scratch_for(enum scratch_user user)
{
    return scratch_at(scratch_slot(user));
}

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
    return bpf_map_lookup_elem(&sent_keys, &(uint32_t){0});
}

/* A forked child has its parent's interpreter, before user space has heard of it. */
static __always_inline struct python_process *interpreter_of(struct task_struct *task, int32_t pid)
{
    struct python_process *process = bpf_map_lookup_elem(&interpreters, &pid);
    if (process)
        return process;
    struct task_struct *parent = KERNEL_FIELD(task, real_parent);
    if (KERNEL_FIELD(task, self_exec_id) != KERNEL_FIELD(parent, self_exec_id))
        return NULL;
    pid = visible_pid(parent);
    return bpf_map_lookup_elem(&interpreters, &pid);
}

static __always_inline uint32_t slot_of_walk(const struct python_walk *walk)
{
    return container_of(walk, struct scratch, walk)->slot;
}

#define DEFINE_PYTHON_CALL(function, for_other_task)                                               \
    __noinline uint64_t own_##function(uint32_t slot, uint64_t address, uint32_t number)           \
    {                                                                                              \
        struct scratch *scratch = scratch_at(slot);                                                \
        return scratch ? function(&scratch->walk, NULL, address, number) : 0;                      \
    }                                                                                              \
    static __noinline uint64_t other_##function(struct python_walk *walk, void *host,              \
                                                uint64_t address, uint32_t number)                 \
    {                                                                                              \
        return for_other_task(walk, host, address, number);                                        \
    }
FOR_EACH_PYTHON_CALL(DEFINE_PYTHON_CALL)

__noinline int take_python_step(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    return scratch && python_walk_step(&scratch->walk, NULL);
}

/* Two short loops cost the verifier less than a long one. */
__noinline int take_python_steps(uint32_t slot)
{
    for (int i = 0; i < PYTHON_STEPS_AT_ONCE; i++)
        if (!take_python_step(slot))
            return false;
    return true;
}

__noinline int take_all_python_steps(uint32_t slot)
{
    for (int i = 0; i < PYTHON_STEPS_MAX / PYTHON_STEPS_AT_ONCE; i++)
        if (!take_python_steps(slot))
            return false;
    return true;
}

struct python_step {
    struct python_walk *walk;
    void *host;
};

/* A task cannot be passed to a function that is not static. */
static long step_other_python(uint32_t turn __attribute__((unused)), struct python_step *step)
{
    long is_over = !python_walk_step(step->walk, step->host);
    /* The verifier has to see that it is 0 or 1, which the compiler would think it need not show.
     */
    __asm__ volatile("" : "+r"(is_over));
    return is_over & 1;
}

static __always_inline void walk_python(struct task_struct *task, struct scratch *scratch,
                                        uint32_t slot, void *host)
{
    struct capture_record *capture = &scratch->capture;
    struct python_walk *walk = &scratch->walk;
    const struct python_process *process =
        capture->flags == CAPTURE_HAS_USER ? interpreter_of(task, capture->pid) : NULL;
    if (!process)
        return;
    scratch->slot = slot;
    walk->process = *process;
    thread_cache_load(&walk->cache, capture->tid);
    walk->key_salt = python_key_salt;
    __builtin_memcpy(walk->hints, capture->registers, sizeof walk->hints);
    walk->record.pid = capture->pid;

    python_walk_begin(walk, host, python_thread_id(task));
    if (is_other_task(host))
        bpf_loop(PYTHON_STEPS_MAX, step_other_python, &(struct python_step){walk, host}, 0);
    else
        take_all_python_steps(slot);

    thread_cache_store(&walk->cache, capture->tid);
    python_walk_report(walk, capture);
}

/* True if it has a stack that is worth copying. */
static __always_inline bool take_user_registers(struct task_struct *task,
                                                struct capture_record *capture)
{
    struct mm_struct *memory = KERNEL_FIELD(task, mm);
    /* In the middle of an exec the registers are the old program's and the memory is new. */
    if (KERNEL_FIELD(task, flags) & PF_KTHREAD || !memory || !KERNEL_FIELD(memory, start_code))
        return false;
    read_user_registers(task, capture);
    return (capture->flags & ~UNWINDABLE_FLAGS) == CAPTURE_HAS_USER;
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

__noinline int take_next_piece(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    return scratch && advance_piece(&scratch->piece, scratch->capture.stacks);
}

static __always_inline void copy_stacks(struct ring_record *record, uint64_t offset,
                                        struct stack_piece *piece, uint32_t slot, void *host)
{
    piece->position = piece->size = 0;
    uint64_t left =
        at_most(ring_record_size_max(record) / COPY_BLOCK + PARTIAL_PIECES_MAX, PIECES_MAX);
    for (; left && take_next_piece(slot); left--) {
        /* Or the compiler may count up from its negative, whose value the verifier forgets. */
        __asm__ volatile("" : "+r"(left));
        void *block = ring_record_block(record, offset + piece->position);
        if (!block)
            break;
        /* The size is as it was. A mask shows its bound without a branch to follow. */
        host_read(host, block, ((piece->size - 1) & (COPY_BLOCK - 1)) + 1, piece->address);
    }
}

static __always_inline bool send_capture(struct scratch *scratch, uint32_t slot, void *host)
{
    struct capture_record *capture = &scratch->capture;
    uint64_t head = at_most(sizeof *capture + capture->kernel_count * sizeof(uint64_t),
                            offsetof(struct scratch, piece));
    uint64_t python =
        at_most(capture->python_count * sizeof(struct python_entry), sizeof scratch->walk.entries);
    uint64_t stacks = capture->stacks[0].size + capture->stacks[1].size;

    struct ring_record record;
    if (!ring_record_reserve(&record, head + python + stacks))
        return false;
    /* After reserving, so that the reader has seen every record older than its own clock. */
    capture->time = bpf_ktime_get_ns();
    ring_record_write(&record, 0, capture, head);
    ring_record_write(&record, head, scratch->walk.entries, python);
    copy_stacks(&record, head + python, &scratch->piece, slot, host);

    /* Another task may have run meanwhile, and torn the copy. */
    if (host && (is_on_cpu(host) || switches_of(host) != scratch->switches)) {
        ring_record_discard(&record);
        return false;
    }
    ring_record_submit(&record, ring_wake_up_flag(record.size));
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
    record->pid = settings.pid_namespace ? visible_pid(task) : KERNEL_FIELD(task, tgid);
    record->tid = settings.pid_namespace ? visible_id(task) : KERNEL_FIELD(task, pid);
    record->cpu = (int32_t)bpf_get_smp_processor_id();
    return record->pid >= 0;
}

__noinline int take_own_registers(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    return scratch && take_user_registers(current_task(), &scratch->capture);
}

__noinline int plan_own_copies(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (scratch)
        plan_stack_copies(current_task(), &scratch->capture, NULL, true);
    return scratch != NULL;
}

__noinline int plan_own_copies_without_callbacks(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (scratch)
        plan_stack_copies(current_task(), &scratch->capture, NULL, false);
    return scratch != NULL;
}

__noinline int walk_own_python(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (scratch)
        walk_python(current_task(), scratch, slot, NULL);
    return scratch != NULL;
}

__noinline int send_own_capture(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    return scratch && send_capture(scratch, slot, NULL);
}

/* Adds the user's part and sends it. False if it is lost. */
static __always_inline bool finish_capture_in(uint32_t slot, bool with_callbacks)
{
    if (take_own_registers(slot) &&
        !((with_callbacks ? plan_own_copies(slot) : plan_own_copies_without_callbacks(slot)) &&
          walk_own_python(slot)))
        return false;
    return send_own_capture(slot);
}

static __always_inline bool finish_own_capture(enum scratch_user user, bool with_callbacks)
{
    return finish_capture_in(scratch_slot(user), with_callbacks);
}

/* Apart, so that its locals do not lie under the calls of the other stages. */
static __noinline void plan_other_copies(struct task_struct *task, struct capture_record *capture)
{
    plan_stack_copies(task, capture, task, true);
}

/* The same for a task that is not the current one, and so is the `host` of the walkers. */
static __noinline bool finish_other_capture(struct task_struct *task, struct scratch *scratch)
{
    uint32_t slot = scratch_slot(SCRATCH_OF_SWEEP);
    scratch->switches = switches_of(task);
    if (take_user_registers(task, &scratch->capture)) {
        plan_other_copies(task, &scratch->capture);
        walk_python(task, scratch, slot, task);
    }
    return send_capture(scratch, slot, task);
}

static __always_inline void pay_for_capture(struct scratch *scratch, uint64_t start,
                                            uint64_t pace_factor)
{
    scratch->paid_until = (scratch->paid_until > start ? scratch->paid_until : start) +
                          pace_factor * at_most(bpf_ktime_get_ns() - start, CAPTURE_TIME_CAP);
}
