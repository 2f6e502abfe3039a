/*
 * The few kernel fields that the program reads. libbpf finds their offsets in the kernel's BTF, but
 * for structures that are the same in every kernel. It gets only an excerpt (../bpf_types.h), so
 * the program cannot ask for the id of a type.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))

#define TASK_HALTED 0xc /* by job control or a debugger */

#define PF_EXITING 0x00000004
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

struct ns_common {
    unsigned int inum;
} RELOCATED;

struct pid_namespace {
    struct ns_common ns;
} RELOCATED;

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
} RELOCATED;

struct rb_node {
    unsigned long parent_and_color;
    struct rb_node *rb_right, *rb_left;
};

struct rb_root {
    struct rb_node *rb_node;
} RELOCATED;

struct inode {
    __u64 i_size, i_ctime_sec;
    unsigned int i_ctime_nsec;
} RELOCATED;

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
} RELOCATED;

struct file {
    struct path f_path;
    struct inode *f_inode;
} RELOCATED;

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} RELOCATED;

struct files_struct {
    struct fdtable *fdt;
} RELOCATED;

struct fs_struct {
    struct path root;
} RELOCATED;

struct mm_struct {
    unsigned long start_code, start_stack;
    struct file *exe_file;
    struct rb_root mm_rb; /* up to Linux 6.0 */
} RELOCATED;

struct vm_area_struct {
    unsigned long vm_start, vm_end;
    struct rb_node vm_rb;
} RELOCATED;

struct vm_struct {
    unsigned int nr_pages;
} RELOCATED;

/* The kernel's own, which is not that of its headers on every architecture. */
struct pt_regs___kernel {
} RELOCATED;

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } RELOCATED uw; /* aarch64 */
} RELOCATED;

struct signal_struct {
    int nr_threads;
} RELOCATED;

struct task_struct {
    unsigned int flags, __state;
    void *stack;
    struct vm_struct *stack_vm_area; /* with CONFIG_VMAP_STACK */
    int on_cpu;
    unsigned long nvcsw, nivcsw;
    int pid, tgid;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    unsigned long sas_ss_sp, sas_ss_size;
    __u64 self_exec_id;
    struct thread_struct thread;
} RELOCATED;

struct bpf_iter__task {
    struct task_struct *task;
} RELOCATED;
