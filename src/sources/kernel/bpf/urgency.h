/*
 * Wakes the recorder of a whole machine for those of perf's records that cannot wait.
 *
 * A wake-up for each fork, mapping and exit would cost several times what all the rest does. Most
 * can wait for the next drain, since they map the same few files, which the recorder holds open.
 * So any new code is urgent, unless the recorder has called its file familiar.
 *
 * Each program runs after perf has written its record. They are loaded only from Linux 6.14 on.
 */
#pragma once

#include "captures.h"

#include <asm/unistd.h>
#include <linux/mman.h>

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct file_version);
    __type(value, uint64_t); /* until when */
} familiar_files SEC(".maps");

static __always_inline void wake_recorder(struct urgent_record *record)
{
    record->kind = RECORD_URGENT;
    record->time = bpf_ktime_get_ns();
    bpf_ringbuf_output(&ring, record, sizeof *record, BPF_RB_FORCE_WAKEUP);
}

/* `file` may be NULL. */
static __always_inline void wake_unless_familiar(struct task_struct *task, int32_t pid,
                                                 struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    /* The top bit says only whether somebody has asked for the time. */
    uint32_t nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec) & 0x7fffffff;
    struct urgent_record record = {
        .pid = pid,
        .file = {.root = (uint64_t)BPF_CORE_READ(task, fs, root.dentry),
                 .mount = (uint64_t)BPF_CORE_READ(file, f_path.mnt),
                 .entry = (uint64_t)BPF_CORE_READ(file, f_path.dentry),
                 .size = BPF_CORE_READ(inode, i_size),
                 .changed_at = BPF_CORE_READ(inode, i_ctime_sec) * 1000000000 + nanoseconds}};
    const uint64_t *until = bpf_map_lookup_elem(&familiar_files, &record.file);
    if (!until || *until < bpf_ktime_get_ns())
        wake_recorder(&record);
}

static __always_inline struct file *open_file_of(struct task_struct *task, uint32_t descriptor)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    void *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

/* No tracepoint is about a new mapping, but each is made under this lock. */
SEC("tp_btf/mmap_lock_released")
int wake_for_mapping(const uint64_t *arguments)
{
    bool was_for_writing = (uint8_t)arguments[1];
    struct task_struct *task = bpf_get_current_task_btf();
    int32_t pid = was_for_writing ? visible_pid(task) : -1;
    if (pid < 0)
        return 0;
    /* mmap() and mprotect() both have the protection there, in every ABI. */
    if (!(system_call_argument(task, 2) & PROT_EXEC))
        return 0;
    int32_t call = system_call_number(task);
    if (call == __NR_mmap && !(system_call_argument(task, 3) & MAP_ANONYMOUS))
        wake_unless_familiar(task, pid,
                             open_file_of(task, (uint32_t)system_call_argument(task, 4)));
    else if (call == __NR_mmap || call == __NR_mprotect || call == __NR_pkey_mprotect ||
             call == FOREIGN_SYSTEM_CALL)
        wake_recorder(&(struct urgent_record){0});
    return 0;
}

/* The program stands for its loader too. */
SEC("tp_btf/sched_process_exec")
int wake_for_exec(const uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    int32_t pid = visible_pid(task);
    if (pid >= 0)
        wake_unless_familiar(task, pid, task->mm->exe_file);
    return 0;
}

/* interpreter_of() finds a child's interpreter only while its parent is there, and is known. */
SEC("tp_btf/sched_process_fork")
int wake_for_fork(const uint64_t *arguments)
{
    struct task_struct *parent = (void *)arguments[0];
    struct task_struct *child = (void *)arguments[1];
    int32_t pid = visible_pid(parent);
    if (pid >= 0 && child->pid == child->tgid && interpreter_of(parent, pid))
        wake_recorder(&(struct urgent_record){0});
    return 0;
}
