#include "sources/ptrace/stop/own_scheduling.h"

#include "sources/target/thread_files.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORTEST_SLICE = 100000 /* nanoseconds */
};

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* From Linux 6.12, a thread with a shorter slice preempts others as it wakes. Its share is the
 * same. */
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

bool own_scheduling_place(int cpu, bool on_it)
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
