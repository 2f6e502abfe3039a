#include "capture/observer/on_cpu.h"

#include "base/system.h"
#include "capture/merge.h"

#include <sched.h>

/* How far off our reckoning of when a thread lost its CPU can be. */
#define RECKONING_ERROR (MILLISECOND / 200)
/*
 * If we get the CPU later than this after our timer, the thread has chosen the moment. But parts of
 * the kernel cannot be preempted, and a thread that is in there has not moved on.
 */
#define DELAY_IN_USER_MODE_MAX (MILLISECOND / 20)
#define DELAY_IN_KERNEL_MAX (MILLISECOND / 4)

enum {
    /* Each late wake-up adds a part of this to the count, and each wake-up takes that part off it.
     */
    ALWAYS_LATE = 1024,
    FADING = 16,
    /* Where preempting mostly fails, as from Linux 6.6 to 6.11, it is still tried once in so many.
     */
    TRY_INTERVAL = 16,
};

bool on_cpu_await(struct on_cpu_tactics *tactics, struct task_id id, struct sighting *sighting)
{
    bool preempts =
        tactics->late_wake_ups < ALWAYS_LATE / 2 || ++tactics->tries % TRY_INTERVAL == 0;
    if (!own_scheduling_place(sighting->cpu, preempts))
        own_scheduling_place(sighting->cpu, !preempts);
    uint64_t time_awake = own_scheduling_time_awake();
    uint64_t due = kernel_clock() + sighting->delay;
    nanosleep(&(struct timespec){.tv_nsec = (long)sighting->delay}, NULL);
    sighting->preemption = own_scheduling_preemption(due, time_awake);

    struct thread_stat stat;
    if (!thread_read_times(id, -1, &sighting->times) || !thread_read_stat(id, &stat))
        return false;
    sighting->cpu = stat.cpu;
    sighting->state = stat.state;
    if (sighting->state == 'R' && sighting->cpu == sighting->preemption.cpu) {
        tactics->late_wake_ups -= tactics->late_wake_ups / FADING;
        tactics->late_wake_ups += on_cpu_is_possible(sighting) ? 0 : ALWAYS_LATE / FADING;
    }
    return true;
}

bool on_cpu_is_possible(const struct sighting *sighting)
{
    return sighting->state == 'R' && (sighting->cpu != sighting->preemption.cpu ||
                                      sighting->preemption.delay < DELAY_IN_KERNEL_MAX);
}

struct on_cpu_test on_cpu_test_begin(struct task_id id, const struct sighting *sighting)
{
    struct on_cpu_test test = {.id = id,
                               .schedstat = thread_open_file(id, "schedstat"),
                               .shares_cpu = sighting->cpu == sighting->preemption.cpu ||
                                             sighting->cpu == sched_getcpu(),
                               .before = sighting->times};
    if (test.shares_cpu)
        test.own_delay = own_scheduling_delay();
    else
        thread_read_times(id, test.schedstat, &test.before);
    return test;
}

void on_cpu_test_note_stop(struct on_cpu_test *test)
{
    test->stopped_at = kernel_clock();
    if (test->shares_cpu)
        test->stopped_at -= own_scheduling_delay() - test->own_delay;
}

bool on_cpu_test_passes(const struct on_cpu_test *test, const struct sighting *sighting,
                        const struct system_call *call)
{
    struct thread_times after;
    if (!on_cpu_is_possible(sighting) || !thread_read_times(test->id, test->schedstat, &after))
        return false;
    /* One that waits has to be given a CPU before it can stop. */
    if (after.runs == test->before.runs || !after.runs_are_known)
        return true;
    /* The interrupt of our timer also ends the sleeps that are nearly over. */
    if (sighting->cpu != sighting->preemption.cpu || system_call_only_waits(call) ||
        (call->number < 0 && sighting->preemption.delay > DELAY_IN_USER_MODE_MAX))
        return false;
    uint64_t left_cpu_at = test->stopped_at - (after.running - test->before.running) -
                           (after.runnable - test->before.runnable);
    return left_cpu_at + RECKONING_ERROR > sighting->preemption.fired_at;
}

void on_cpu_test_free(struct on_cpu_test *test)
{
    close_indirect(&test->schedstat);
}
