/*
 * All that the program does differently where a kernel lacks one of `struct bpf_features`.
 *
 * The verifier knows the settings, and drops the branch that is not taken without checking its
 * calls. It still refuses an instruction that it does not know. So what every kernel loads has no
 * atomic operation but add_atomically(), and no callback unless `with_callbacks` is set. That is a
 * constant: sampler.bpf.c has each entry point with it and without.
 */
#pragma once

#include "task_ids.h"

enum {
    /* Memory is copied into the ring in pieces of at most this size. It divides every page. */
    COPY_BLOCK = 4096,
    FIXED_RECORD_MIN = 2 * COPY_BLOCK,
    FIXED_RECORD_MAX = 2 << 20,
    UNMAPPED_KERNEL_STACK_SIZE = 16384,
    MAPPING_TREE_DEPTH_MAX = 40,
};

/* Newer compilers make the builtin fetch the old value, which takes Linux 5.12. */
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
static __always_inline void add_atomically(uint64_t *sum, int64_t amount)
{
    __asm__ volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(sum), "r"(amount) : "memory");
}

/* Tasks */

static __always_inline struct task_struct *current_task(void)
{
    return settings.features.task_storage ? bpf_get_current_task_btf()
                                          : (void *)bpf_get_current_task();
}

/* For a task, or what it points to. A pointer with a type can be followed without a call. */
#define KERNEL_FIELD(pointer, field)                                                               \
    (settings.features.task_storage ? (pointer)->field : BPF_CORE_READ(pointer, field))

/* The registers that it had in user space. They lie at the top of its kernel stack. */
static __always_inline void *saved_registers(struct task_struct *task)
{
    if (settings.features.task_registers)
        return (void *)bpf_task_pt_regs(task);
    uint64_t size = UNMAPPED_KERNEL_STACK_SIZE;
    if (bpf_core_field_exists(task->stack_vm_area))
        size = (uint64_t)BPF_CORE_READ(task, stack_vm_area, nr_pages) * settings.page_size;
    return (char *)BPF_CORE_READ(task, stack) + size - bpf_core_type_size(struct pt_regs___kernel);
}

static long note_mapping_end(struct task_struct *task __attribute__((unused)),
                             struct vm_area_struct *mapping, uint64_t *end)
{
    *end = mapping->vm_end;
    return 0;
}

/* Without a lock, so it can miss a mapping while another thread changes the tree. */
static __noinline uint64_t search_mapping_tree(struct task_struct *task, uint64_t address)
{
    if (!bpf_core_field_exists(task->mm->mm_rb))
        return 0;
    struct rb_node *node = BPF_CORE_READ(task, mm, mm_rb.rb_node);
    for (int depth = 0; node && depth < MAPPING_TREE_DEPTH_MAX; depth++) {
        struct vm_area_struct *mapping = NULL;
        mapping =
            (void *)node - __builtin_preserve_field_info(mapping->vm_rb, BPF_FIELD_BYTE_OFFSET);
        uint64_t end = BPF_CORE_READ(mapping, vm_end);
        if (address >= end)
            bpf_probe_read_kernel(&node, sizeof(void *), &node->rb_right);
        else if (address < BPF_CORE_READ(mapping, vm_start))
            bpf_probe_read_kernel(&node, sizeof(void *), &node->rb_left);
        else
            return end;
    }
    return 0;
}

/* Of the mapping around an address, or 0. */
static __always_inline uint64_t mapping_end(struct task_struct *task, uint64_t address,
                                            bool with_callbacks)
{
    if (!with_callbacks)
        return search_mapping_tree(task, address);
    uint64_t end = 0;
    bpf_find_vma(task, address, note_mapping_end, &end, 0);
    return end;
}

/* Marks on the tasks that are followed */

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, uint8_t);
} followed SEC(".maps");

/* In its place: a byte for each number that a process can have. It needs no lock, and never fills.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PID_LIMIT / sizeof(uint64_t));
    __type(key, uint32_t);
    __type(value, uint64_t);
} followed_pids SEC(".maps");

/* NULL for a task that the recorder cannot see. */
static __always_inline uint8_t *mark_of_process(struct task_struct *task)
{
    uint32_t pid = (uint32_t)visible_pid(task);
    uint32_t word = pid / sizeof(uint64_t);
    uint8_t *marks = bpf_map_lookup_elem(&followed_pids, &word);
    return marks ? marks + pid % sizeof(uint64_t) : NULL;
}

/* These two need task storage. */
static __always_inline bool is_marked(struct task_struct *task)
{
    return bpf_task_storage_get(&followed, task, NULL, 0);
}

static __always_inline void mark(struct task_struct *task)
{
    bpf_task_storage_get(&followed, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The recorder can mark only a main thread, which then stands for the others. */
static __always_inline bool is_followed(struct task_struct *task)
{
    if (settings.features.task_storage)
        return is_marked(task) || is_marked(task->group_leader);
    const uint8_t *process = mark_of_process(task);
    return process && *process;
}

static __always_inline void pass_mark_on(struct task_struct *parent, struct task_struct *child)
{
    bool is_ours = is_followed(parent);
    if (settings.features.task_storage) {
        if (is_ours)
            mark(child);
        return;
    }
    /* A stranger's process may get a number that one of ours has had. */
    uint8_t *process = child->pid == child->tgid ? mark_of_process(child) : NULL;
    if (process)
        *process = is_ours;
}

/* Tracepoints */

/* In place of a cookie: a tiny program of the loader's runs just before ours, and fills this in. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} firing_event SEC(".maps");

static __always_inline uint32_t event_of_tracepoint(void *context)
{
    if (settings.features.cookies)
        return (uint32_t)bpf_get_attach_cookie(context);
    const uint32_t *event = bpf_map_lookup_elem(&firing_event, &(uint32_t){0});
    return event ? *event : 0;
}

/* The ring */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Without slices, its size has to be one of a few constants, and the verifier tries each. */
struct ring_record {
    struct bpf_dynptr slices;
    uint8_t *bytes;
    uint64_t size;
};

/* It gets at least COPY_BLOCK bytes more, since every piece is checked as if it had that size. */
static __always_inline bool ring_record_reserve(struct ring_record *record, uint64_t size)
{
    size += COPY_BLOCK;
    if (settings.features.ring_slices) {
        record->size = size;
        if (bpf_ringbuf_reserve_dynptr(&ring, (uint32_t)size, 0, &record->slices) == 0)
            return true;
        bpf_ringbuf_discard_dynptr(&record->slices, 0);
        return false;
    }
    uint64_t room = FIXED_RECORD_MIN;
    while (room < size && room < FIXED_RECORD_MAX)
        room *= 2;
    record->size = room;
    record->bytes = bpf_ringbuf_reserve(&ring, room, 0);
    return record->bytes;
}

/* `offset` is within the first COPY_BLOCK. */
static __always_inline void ring_record_write(struct ring_record *record, uint64_t offset,
                                              void *source, uint64_t size)
{
    if (settings.features.ring_slices)
        bpf_dynptr_write(&record->slices, (uint32_t)offset, source, (uint32_t)size, 0);
    else
        bpf_probe_read_kernel(record->bytes + at_most(offset, COPY_BLOCK),
                              (uint32_t)at_most(size, record->size - COPY_BLOCK), source);
}

/* COPY_BLOCK bytes to write to, or NULL. */
static __always_inline void *ring_record_block(struct ring_record *record, uint64_t offset)
{
    if (settings.features.ring_slices)
        return bpf_dynptr_data(&record->slices, (uint32_t)offset, COPY_BLOCK);
    __asm__ volatile("" : "+r"(offset));
    return offset <= record->size - COPY_BLOCK ? record->bytes + offset : NULL;
}

/* For the bound of a loop: the verifier need not try more turns than can fit. */
static __always_inline uint64_t ring_record_size_max(const struct ring_record *record)
{
    return settings.features.ring_slices ? FIXED_RECORD_MAX : record->size;
}

static __always_inline void ring_record_submit(struct ring_record *record, uint64_t flags)
{
    if (settings.features.ring_slices)
        bpf_ringbuf_submit_dynptr(&record->slices, flags);
    else
        bpf_ringbuf_submit(record->bytes, flags);
}

static __always_inline void ring_record_discard(struct ring_record *record)
{
    if (settings.features.ring_slices)
        bpf_ringbuf_discard_dynptr(&record->slices, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(record->bytes, BPF_RB_NO_WAKEUP);
}
