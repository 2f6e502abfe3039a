#include "timers.h"

#include "sample.h"
#include "session.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The program's own handlers with SA_ONSTACK get to run on it too, so it is generous. */
    SIGNAL_STACK_SIZE = 512 * 1024,
    GUARD_SIZE = 64 * 1024,
    /* Threads end unnoticed. Each new one looks at a few slots for one that is free again. */
    SLOTS_PROBED = 3,
    NO_TIMER = -1,
};

struct slot {
    pid_t tid; /* 0 if it is free */
    int timer;
    uint64_t charged;   /* the thread's CPU time that its samples so far stand for */
    uint64_t rested_at; /* its CPU time from which it may be sampled again */
    char *stack;        /* it stays with the slot, since a thread keeps it until its end */
};

static struct slot *slots;
static uint32_t slot_count, next_probed;
static uint64_t period, tick;
static atomic_bool locked;

/* A signal handler only tries, as the holder may be the very thread that it has interrupted. */
static bool try_lock(void)
{
    return !atomic_exchange(&locked, true);
}

static void lock(void)
{
    while (!try_lock())
        nap();
}

bool timers_prepare(void)
{
    slots = reserve_memory(AGENT_THREADS_MAX * sizeof *slots);
    return slots;
}

static void delete_timer(struct slot *slot)
{
    if (slot->timer != NO_TIMER)
        syscall(SYS_timer_delete, slot->timer);
    slot->timer = NO_TIMER;
}

static struct slot *find_slot(pid_t tid)
{
    for (uint32_t i = 0; i < slot_count; i++)
        if (slots[i].tid == tid)
            return &slots[i];
    return NULL;
}

static struct slot *claim_slot(pid_t tid)
{
    struct slot *slot = find_slot(tid);
    for (int i = 0; !slot && slot_count && i < SLOTS_PROBED; i++) {
        struct slot *probed = &slots[next_probed++ % slot_count];
        if (!probed->tid || (syscall(SYS_tgkill, getpid(), probed->tid, 0) != 0 && errno == ESRCH))
            slot = probed;
    }
    if (!slot && slot_count < AGENT_THREADS_MAX) {
        slot = &slots[slot_count++];
        slot->timer = NO_TIMER;
    }
    if (slot)
        slot->tid = tid;
    return slot;
}

enum cpu_clock {
    CLOCK_OF_TICKS = 4,
    CLOCK_OF_RUNNING = 6,
};

/*
 * The kernel looks at CPU timers on its tick, and the signal waits for the end of a system call.
 * On the clock that counts the ticks that hit the thread, a late signal brings along exactly the
 * ticks of that call, as overruns. The precise clock would also charge it the time before them.
 */
static clockid_t clock_of(pid_t tid, enum cpu_clock kind)
{
    return (clockid_t)(~(unsigned)tid << 3 | kind);
}

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t cpu_time_of(pid_t tid)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, clock_of(tid, CLOCK_OF_RUNNING), &time);
    return nanoseconds_of(time);
}

/*
 * A thread that shares its CPU can keep missing the ticks, or keep being hit. So the precise clock
 * corrects whatever goes beyond the rounding to ticks and periods.
 */
static uint64_t weigh(struct slot *slot, int overruns, uint64_t cpu_time)
{
    int64_t weight = (int64_t)period * (1 + overruns);
    int64_t owed = (int64_t)(cpu_time - slot->charged);
    int64_t slack = (int64_t)(period + tick);
    if (weight < owed - slack)
        weight = owed - slack;
    else if (weight > owed + slack)
        weight = owed + slack > 0 ? owed + slack : 0;
    slot->charged += (uint64_t)weight;
    return (uint64_t)weight;
}

static struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
}

/* With the lock held. It replaces the timer of an earlier thread with the same number. */
static struct slot *arm(struct agent_memory *memory, pid_t tid)
{
    struct slot *slot = claim_slot(tid);
    if (!slot)
        return NULL;
    delete_timer(slot);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = AGENT_SIGNAL,
                             .sigev_value.sival_ptr = slot,
                             ._sigev_un._tid = tid};
    if (syscall(SYS_timer_create, clock_of(tid, CLOCK_OF_TICKS), &event, &slot->timer) != 0)
        return NULL;
    slot->charged = slot->rested_at = cpu_time_of(tid);
    /* An arbitrary first interval gives threads that live less than a period their fair share. */
    uint64_t first = 1 + ((uint64_t)tid * 0x9e3779b97f4a7c15 >> 16) % period;
    struct itimerspec times = {timespec_of(period), timespec_of(first)};
    syscall(SYS_timer_settime, slot->timer, 0, &times, NULL);
    memory->threads[slot - slots] = tid;
    memory->thread_count = slot_count;
    return slot;
}

/* Changes `current` to a stack of ours if the thread has none. Its own may be too full. */
static bool provide_stack(struct slot *slot, stack_t *current)
{
    if (current->ss_size)
        return false;
    if (!slot->stack) {
        slot->stack = reserve_memory(GUARD_SIZE + SIGNAL_STACK_SIZE);
        if (!slot->stack)
            return false;
        mprotect(slot->stack, GUARD_SIZE, PROT_NONE);
    }
    *current = (stack_t){.ss_sp = slot->stack + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE};
    return true;
}

static int add_own_thread(struct agent_memory *memory)
{
    lock();
    struct slot *slot = arm(memory, own_thread_id());
    int result = slot ? 0 : -errno;
    stack_t stack;
    if (slot && sigaltstack(NULL, &stack) == 0 && provide_stack(slot, &stack))
        sigaltstack(&stack, NULL);
    locked = false;
    return result;
}

void timers_add_own_thread(void)
{
    struct agent_memory *memory = session_hold();
    if (!memory)
        return;
    int saved = errno;
    if (!memory->stopped)
        add_own_thread(memory);
    errno = saved;
    session_release();
}

int timers_start(uint64_t wanted_period)
{
    period = wanted_period;
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    tick = nanoseconds_of(resolution);
    struct agent_memory *memory = session_hold();
    int result = add_own_thread(memory);
    DIR *threads = result ? NULL : opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        lock();
        if (tid > 0 && tid != own_thread_id())
            arm(memory, tid);
        locked = false;
    }
    if (threads)
        closedir(threads);
    session_release();
    return result;
}

void timers_stop(void)
{
    lock();
    for (uint32_t i = 0; i < slot_count; i++)
        delete_timer(&slots[i]);
    locked = false;
}

void timers_reset_after_fork(void)
{
    locked = false;
    stack_t own = {0};
    sigaltstack(NULL, &own);
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        slot->timer = NO_TIMER;
        slot->tid = slot->stack && slot->stack + GUARD_SIZE == own.ss_sp ? own_thread_id() : 0;
    }
}

static void arm_unless_armed(struct agent_memory *memory, pid_t tid)
{
    const struct slot *slot = find_slot(tid);
    if (!slot || slot->timer == NO_TIMER)
        arm(memory, tid);
}

/* The stackwell process lists the threads that began without our noticing. */
static void arm_wanted_threads(struct agent_memory *memory, bool also_own)
{
    if ((!also_own && !memory->wanted[0]) || !try_lock())
        return;
    if (also_own)
        arm_unless_armed(memory, own_thread_id());
    for (size_t i = 0; i < AGENT_WANTED_MAX; i++) {
        pid_t tid = atomic_exchange(&memory->wanted[i], 0);
        if (tid > 0)
            arm_unless_armed(memory, tid);
    }
    locked = false;
}

/*
 * On a slow machine a sample can take longer than the period, and the thread would do nothing else.
 * So it gets as much time as the last sample took. The next one makes up for the weight.
 */
static void sample_if_rested(struct agent_memory *memory, struct slot *slot, int overruns,
                             const ucontext_t *context)
{
    uint64_t start = cpu_time_of(slot->tid);
    uint64_t weight = start >= slot->rested_at ? weigh(slot, overruns, start) : 0;
    if (!weight)
        return;
    sample_take(memory, (uint32_t)(slot - slots), context, weight);
    slot->rested_at = 2 * cpu_time_of(slot->tid) - start;
}

static void on_timer(struct agent_memory *memory, struct slot *slot, const siginfo_t *info,
                     ucontext_t *context)
{
    if (!memory->stopped) {
        sample_if_rested(memory, slot, info->si_overrun, context);
        /* The return from the handler installs it. */
        provide_stack(slot, &context->uc_stack);
        arm_wanted_threads(memory, false);
    } else if (try_lock()) {
        delete_timer(slot);
        locked = false;
    }
}

bool timers_handle(const siginfo_t *info, ucontext_t *context)
{
    struct slot *slot = info->si_value.sival_ptr;
    bool from_timer = info->si_code == SI_TIMER && slot >= slots && slot < slots + slot_count;
    bool is_nudge = info->si_code == SI_QUEUE && info->si_value.sival_int == AGENT_NUDGE;
    struct agent_memory *memory = from_timer || is_nudge ? session_hold() : NULL;
    if (memory) {
        if (from_timer)
            on_timer(memory, slot, info, context);
        else
            arm_wanted_threads(memory, true);
        session_release();
    }
    return from_timer || is_nudge;
}
