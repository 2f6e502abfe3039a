#include "sources/ptrace/stop/on_cpu.h"

#include "base/system.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * If a thread runs on for longer than this after our timer, it has chosen the moment. But parts of
 * the kernel cannot be preempted, and a thread that is in there has not moved on.
 */
#define OVERRUN_IN_USER_MODE_MAX (MILLISECOND / 50)
#define OVERRUN_IN_KERNEL_MAX (MILLISECOND / 12)

enum {
    /* Each failure adds this to its count, divided by FADING. Each try fades it. */
    ALWAYS_FAILING = 1024,
    FADING = 16,
    /* Where preempting mostly fails, as from Linux 6.6 to 6.11, it is tried once in so many. */
    TRY_INTERVAL = 16,
    SHORTEST_SLICE = 100000, /* nanoseconds */
};

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* From Linux 6.12, a thread with a shorter slice preempts others as it wakes, for no more time. */
void own_scheduling_hurry(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    struct scheduling own = {0};
    if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER)
        return;
    own.runtime = SHORTEST_SLICE;
    syscall(SYS_sched_setattr, 0, &own, 0);
}

static struct task_id own_id(void)
{
    return (struct task_id){getpid(), (int32_t)syscall(SYS_gettid)};
}

uint64_t own_scheduling_delay(void)
{
    struct thread_times times = {0};
    thread_read_times(own_id(), -1, &times);
    return times.runnable;
}

/* Keeps us to that CPU, or to the others that the process may use. False if there is none. */
static bool own_scheduling_place(int cpu, bool on_it)
{
    cpu_set_t allowed;
    if (cpu < 0 || cpu >= CPU_SETSIZE ||
        sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0 ||
        (on_it && !CPU_ISSET(cpu, &allowed)))
        return false;
    if (on_it) {
        CPU_ZERO(&allowed);
        CPU_SET(cpu, &allowed);
    } else {
        CPU_CLR(cpu, &allowed);
    }
    return sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

struct preemption own_scheduling_preemption(uint64_t delay_before)
{
    uint64_t switched_at = thread_switch_time(own_id());
    return (struct preemption){sched_getcpu(), switched_at, own_scheduling_delay() - delay_before};
}

struct sighting on_cpu_judge(struct task_id id, const struct thread_stat *stat,
                             struct thread_times times, const struct preemption *preemption)
{
    struct sighting sighting = {.verdict = SEEN_NOT_RUNNING, .cpu = stat->cpu, .times = times};
    if (stat->state != 'R')
        return sighting;
    if (stat->cpu != preemption->cpu) {
        sighting.verdict = SEEN_ON_OTHER_CPU;
        return sighting;
    }
    /* How long it ran on after our timer. For one that was not running then, this is negative. */
    int64_t overrun =
        (int64_t)(thread_switch_time(id) + preemption->delay - preemption->switched_at);
    if (preemption->switched_at && overrun >= 0 && overrun < (int64_t)OVERRUN_IN_KERNEL_MAX)
        sighting.verdict = overrun < (int64_t)OVERRUN_IN_USER_MODE_MAX ? SEEN_PREEMPTED
                                                                       : SEEN_PREEMPTED_IF_IN_CALL;
    return sighting;
}

static void count_try(unsigned *failures, bool has_failed)
{
    *failures -= *failures / FADING;
    *failures += has_failed ? ALWAYS_FAILING / FADING : 0;
}

/*
 * Samples make up for up to half of the tries. Beyond that, preempting is still the better way
 * for a thread whose stops from afar land in system calls, since those are mostly of no use.
 */
static bool should_preempt(struct on_cpu_tactics *tactics)
{
    return tactics->failures < ALWAYS_FAILING / 2 + tactics->distant_calls * 3 / 8 ||
           ++tactics->tries % TRY_INTERVAL == 0;
}

bool on_cpu_await(struct on_cpu_tactics *tactics, struct task_id id, struct sighting *sighting)
{
    bool preempts = should_preempt(tactics);
    if (!own_scheduling_place(sighting->cpu, preempts))
        own_scheduling_place(sighting->cpu, !preempts);
    uint64_t own_delay = own_scheduling_delay();
    nanosleep(&(struct timespec){.tv_nsec = (long)sighting->delay}, NULL);
    struct preemption preemption = own_scheduling_preemption(own_delay);

    struct thread_times times;
    struct thread_stat stat;
    if (!thread_read_stat(id, &stat) || !thread_read_times(id, -1, &times))
        return false;
    *sighting = on_cpu_judge(id, &stat, times, &preemption);
    if (stat.state == 'R' && stat.cpu == preemption.cpu)
        count_try(&tactics->failures,
                  !preemption.switched_at || preemption.delay >= OVERRUN_IN_KERNEL_MAX);
    return true;
}

/*
 * One that we have preempted must not have run since. For one on another CPU, this later moment is
 * as fair as the first, unless we have come to that CPU ourselves.
 */
void on_cpu_refresh(struct task_id id, struct sighting *sighting)
{
    struct thread_times now;
    if (sighting->verdict == SEEN_NOT_RUNNING || !thread_read_times(id, -1, &now))
        return;
    if (sighting->verdict != SEEN_ON_OTHER_CPU && now.runs != sighting->times.runs)
        sighting->verdict = SEEN_NOT_RUNNING;
    else if (sighting->cpu != sched_getcpu())
        sighting->times = now;
}

bool on_cpu_confirm(struct on_cpu_tactics *tactics, struct task_id id,
                    const struct sighting *sighting, bool in_system_call)
{
    if (sighting->verdict != SEEN_ON_OTHER_CPU)
        return sighting->verdict == SEEN_PREEMPTED ||
               (sighting->verdict == SEEN_PREEMPTED_IF_IN_CALL && in_system_call);
    struct thread_times now;
    bool was_running = thread_read_times(id, -1, &now) &&
                       (now.runs == sighting->times.runs || !now.runs_are_known);
    if (was_running)
        count_try(&tactics->distant_calls, in_system_call);
    return was_running;
}
