/* What /proc tells of a thread without disturbing it. Each is false once the thread is gone. */
#pragma once

#include "process/procfs.h"

/* In nanoseconds. A wait for a CPU is counted when it ends. */
struct thread_times {
    uint64_t running, runnable;
    uint64_t runs;       /* how often it has been given a CPU */
    bool runs_are_known; /* otherwise it just differs at each reading */
};

struct thread_stat {
    char name[TASK_NAME_SIZE];
    char state; /* as ps shows it */
    int32_t parent_pid, cpu;
    uint64_t user_time, system_time; /* nanoseconds, in steps of 10 ms */
    uint64_t faults;
    /* Of the whole process. Its children are those that it has waited for, with their own. */
    uint64_t children_user_time, children_system_time, children_faults;
    uint64_t thread_count;
    uint64_t start_ticks;          /* since boot, rounded down */
    bool is_forked;                /* and has run no program since */
    uint64_t code_start, code_end; /* where the kernel put the program, whatever is there now */
    uint64_t main_stack_top;
    uint64_t program; /* changes with an exec; 0 during one, and if we may not look */
};

/* A 32-bit program under a 64-bit kernel has other numbers for its system calls. */
static inline bool thread_is_foreign(const struct thread_stat *stat)
{
    return sizeof(void *) > sizeof(uint32_t) && stat->main_stack_top <= UINT32_MAX;
}

enum {
    NO_SYSTEM_CALL = -1,
    SYSTEM_CALL_ARGUMENTS = 6,
};

struct system_call {
    long number; /* of our own architecture */
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

/* Where a blocked thread has entered the kernel. These are all the registers that /proc gives. */
struct blocked_place {
    struct system_call call;
    uint64_t stack_pointer, program_counter;
};

/* Turns `start_ticks` into a time on the real-time clock. */
uint64_t date_of_start_ticks(uint64_t ticks);

int thread_open_file(struct task_id id, const char *name);

/* `schedstat` is that file, or -1 to open it just for this. */
bool thread_read_times(struct task_id id, int schedstat, struct thread_times *times);
bool thread_read_stat(struct task_id id, struct thread_stat *stat);
/*
 * Also false if the thread is not blocked, or not ours to look into; errno is then EAGAIN or EPERM.
 */
bool thread_read_place(struct task_id id, struct blocked_place *place);
/*
 * When the scheduler last looked at a thread, on its CPU's own clock: at a switch, a tick or a
 * reading of its CPU time. Both threads of a switch get the very same value. It is 0 in a kernel
 * before 6.15 that was built without CONFIG_SCHED_DEBUG.
 */
uint64_t thread_switch_time(struct task_id id);
/* An address inside the C library's descriptor of the thread, or 0. */
uint64_t thread_descriptor_address(struct task_id id);

static inline bool thread_has_ended(const struct thread_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

static inline bool thread_is_stopped(const struct thread_stat *stat)
{
    return stat->state == 'T' || stat->state == 't';
}
