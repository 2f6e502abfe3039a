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

#include "process/thread_files.h"

/* Asks that we get a CPU promptly, as far as that needs no privilege. Later threads inherit it. */
void own_scheduling_hurry(void);
/* How long the calling thread has waited for a CPU so far. */
uint64_t own_scheduling_delay(void);

/* A timer of ours has fired, and taken a CPU from whoever had it. */
struct preemption {
    int32_t cpu;
    uint64_t switched_at; /* as from thread_switch_time() */
    uint64_t delay;       /* how long before that the timer had fired */
};

/*
 * Call it at once after a sleep, before reading any CPU clock. `delay_before` is
 * own_scheduling_delay() from just before the sleep.
 */
struct preemption own_scheduling_preemption(uint64_t delay_before);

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
    /* Fading counts: of failures to preempt, and of stops from afar that a system call took. */
    unsigned failures, distant_calls;
    unsigned tries;
};

/* Waits for a sighting that has a delay, and makes it. False if the thread has ended. */
bool on_cpu_await(struct on_cpu_tactics *tactics, struct task_id id, struct sighting *sighting);

/* Call these just before the interrupt, and in the stop. */
void on_cpu_refresh(struct task_id id, struct sighting *sighting);
bool on_cpu_confirm(struct on_cpu_tactics *tactics, struct task_id id,
                    const struct sighting *sighting, bool in_system_call);
