/*
 * Tells whether a stop has met a thread on a CPU, where a timer would have.
 *
 * One that waits for a CPU looks as if it ran, but stands where it woke up or gave the CPU away.
 * There are two ways to be sure:
 *
 * - On our own CPU, it ran if the scheduler switched from it to us as soon as our timer fired. It
 *   then stands exactly where it was.
 * - On another, it ran if it stops without having to be given a CPU first. But the stop takes a
 *   while to arrive, and a system call within that time takes it early.
 *
 * So a tracer goes to the CPU of a busy thread, and sleeps there for a moment.
 */
#pragma once

#include "sources/ptrace/stop/own_scheduling.h"
#include "sources/target/thread_files.h"

/* One moment of a thread. */
struct sighting {
    uint64_t delay; /* if not 0, the moment is yet to come: so long after the request */
    enum {
        SEEN_NOT_RUNNING,
        SEEN_ON_OTHER_CPU,         /* runnable, and perhaps running */
        SEEN_PREEMPTED,            /* by us */
        SEEN_PREEMPTED_IF_IN_CALL, /* a little late, which only work in the kernel excuses */
    } verdict;
    int32_t cpu;
    struct thread_times times;
};

/* For a thread whose files have just been read. */
struct sighting on_cpu_judge(struct task_id id, const struct thread_stat *stat,
                             struct thread_times times, const struct preemption *preemption);

/* What one tracer has learnt of the scheduler. A zeroed one expects to preempt. */
struct on_cpu_tactics {
    unsigned failures; /* a fading count */
    unsigned tries;
};

/* Waits for a sighting that has a delay, and makes it. False if the thread has ended. */
bool on_cpu_await(struct on_cpu_tactics *tactics, struct task_id id, struct sighting *sighting);

/* Call these just before the interrupt, and in the stop. */
void on_cpu_refresh(struct task_id id, struct sighting *sighting);
bool on_cpu_confirm(struct task_id id, const struct sighting *sighting, bool in_system_call);
