/*
 * Tells whether a stop has met a thread on a CPU, where a timer would have.
 *
 * One that waits for a CPU looks as if it ran, but stands where it woke up or gave the CPU away.
 * The scheduler's counts before and after the stop show whether it waited, and since when.
 *
 * A stop from another CPU also takes a while to arrive, and a system call within that time takes it
 * early. So a busy thread is first preempted by a timer on its own CPU, which is exact, and is then
 * stopped where it stands.
 */
#pragma once

#include "capture/observer/own_scheduling.h"
#include "capture/observer/thread_files.h"

/* One moment of a thread, with what is needed to judge a stop that follows. */
struct sighting {
    uint64_t delay; /* if not 0, the moment is yet to come: so long after the request */
    struct preemption preemption;
    struct thread_times times;
    int32_t cpu;
    char state;
};

/* What one tracer has learnt of the scheduler. A zeroed one expects to preempt. */
struct on_cpu_tactics {
    unsigned late_wake_ups; /* a fading count */
    unsigned tries;
};

/* Waits for a sighting that has a delay, and makes it. False if the thread has ended. */
bool on_cpu_await(struct on_cpu_tactics *tactics, struct task_id id, struct sighting *sighting);
/* Whether a stop is worth making. */
bool on_cpu_is_possible(const struct sighting *sighting);

struct on_cpu_test {
    struct task_id id;
    int schedstat;
    bool shares_cpu; /* with us, so that it cannot have been running since it was sighted */
    struct thread_times before;
    uint64_t own_delay, stopped_at;
};

/* Call these just before the interrupt, just after the stop, and before the thread is let go. */
struct on_cpu_test on_cpu_test_begin(struct task_id id, const struct sighting *sighting);
void on_cpu_test_note_stop(struct on_cpu_test *test);
bool on_cpu_test_passes(const struct on_cpu_test *test, const struct sighting *sighting,
                        const struct system_call *call);
void on_cpu_test_free(struct on_cpu_test *test);
