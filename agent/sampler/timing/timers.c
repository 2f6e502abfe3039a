#include "sampler/timing/timers.h"

#include "abi/cpu_clock.h"
#include "sampler/base/connection.h"
#include "sampler/base/libc.h"
#include "sampler/capture/context.h"
#include "sampler/capture/sample.h"
#include "sampler/timing/sampling_signal.h"
#include "sampler/timing/signal_stack.h"
#include "sampler/timing/switch_rate.h"
#include "sampler/timing/user_timer.h"
#include "sampler/timing/weights.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* In the value of a tick's signal, above the number of its slot. */
    TICK_MARK = 0x5357 << 16,
    /* Threads end unnoticed. Each new one looks at a few slots for one that is free again. */
    SLOTS_PROBED = 3,
    NO_TIMER = -1,
    FIRST_OVERDUE_TICKS = 4,
    /* So often the process makes sure that it still has a reader. */
    TICKS_PER_LOOK = 128,
    /* In nanoseconds. A timer that fires in the kernel tries again, which must leave it some time.
     */
    FIRST_INTERVAL_MIN = 25000,
    /* From a timer's firing to our handler, or from our handler to the next signal. */
    SIGNAL_DELAY_MAX = 60000,
    /* Samples may take half of a thread's time, after this much. The first touches new pages. */
    SAMPLING_BURST = 5000000,
};

struct slot {
    pid_t tid; /* 0 if it is free */
    int timer; /* on the clock of ticks */
    struct user_timer user_timer;
    bool wants_user_timer; /* only the thread itself can make one */
    /* The first comes after a random interval, which is fair to threads that live under a period.
     */
    uint64_t first_interval, first_due; /* the first is 0 once the timer repeats */
    struct switch_rate switch_rate;
    struct weights weights;
    struct python_thread_cache python;
    uint64_t sampled_until; /* the thread's CPU time when its latest sample was done */
    uint64_t paid_until;    /* and when its samples so far will have been within their half */
    char *stack;            /* it stays with the slot, since a thread keeps it until its end */
};

static struct slot *slots;
static uint32_t slot_count, next_probed;
static uint64_t period, tick;
static bool may_use_perf;
static enum cpu_clock tick_clock;
static atomic_bool locked;
/* The number of the calling thread's slot, if that has its id. */
static __thread uint32_t own_slot __attribute__((tls_model("initial-exec")));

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
    if (!slots)
        slots = reserve_memory(AGENT_THREADS_MAX * sizeof *slots);
    return slots;
}

void timers_release(void)
{
    slot_count = 0;
    munmap(slots, AGENT_THREADS_MAX * sizeof *slots);
    slots = NULL;
}

static void delete_timer(struct slot *slot)
{
    if (slot->timer != NO_TIMER)
        syscall(SYS_timer_delete, slot->timer);
    slot->timer = NO_TIMER;
    user_timer_stop(&slot->user_timer);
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

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t read_clock(pid_t tid, enum cpu_clock kind)
{
    struct timespec time = {0};
    syscall(SYS_clock_gettime, cpu_clock_of_thread(tid, kind), &time);
    return nanoseconds_of(time);
}

static struct thread_clocks read_clocks(pid_t tid)
{
    return (struct thread_clocks){read_clock(tid, CPU_CLOCK_EXACT), read_clock(tid, tick_clock),
                                  read_clock(tid, CPU_CLOCK_USER_TICKS)};
}

/* Threads that begin one after the other get points that are spread evenly over the period. */
static uint64_t phase_of(pid_t tid)
{
    return ((uint64_t)tid * 0x9e3779b97f4a7c15 >> 40) * (period >> 8) >> 16;
}

/* With the lock held. It replaces the timer of an earlier thread with the same number. */
static struct slot *arm(struct agent_memory *memory, pid_t tid)
{
    struct slot *slot = claim_slot(tid);
    if (!slot)
        return NULL;
    delete_timer(slot);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = sampling_signal,
                             .sigev_value.sival_int = TICK_MARK | (int)(slot - slots),
                             ._sigev_un._tid = tid};
    if (syscall(SYS_timer_create, cpu_clock_of_thread(tid, tick_clock), &event, &slot->timer) != 0)
        return NULL;
    slot->weights = weights_new(period, tick, phase_of(tid), read_clocks(tid));
    slot->sampled_until = slot->paid_until = 0;
    slot->wants_user_timer = may_use_perf;
    slot->switch_rate = (struct switch_rate){0};
    /* The kernel looks at it only on its tick, so it fires at each one. */
    const struct timespec instant = {.tv_nsec = (long)tick / 8};
    syscall(SYS_timer_settime, slot->timer, 0, &(struct itimerspec){instant, instant}, NULL);
    memory->threads[slot - slots] = tid;
    memory->thread_count = slot_count;
    memory->signal = (uint32_t)event.sigev_signo;
    return slot;
}

static void await_first_sample(struct slot *slot, uint64_t interval)
{
    slot->first_interval = interval < FIRST_INTERVAL_MIN ? FIRST_INTERVAL_MIN : interval;
    user_timer_start(&slot->user_timer, sampling_signal, slot->first_interval, false);
    slot->first_due = read_clock(slot->tid, CPU_CLOCK_EXACT) + slot->first_interval;
}

/* With all signals blocked, in the slot's own thread. */
static void start_user_timer(struct slot *slot)
{
    own_slot = (uint32_t)(slot - slots);
    if (slot->wants_user_timer)
        await_first_sample(slot, phase_of(slot->tid));
    slot->wants_user_timer = false;
}

static int add_own_thread(struct agent_memory *memory)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    real_functions()->pthread_sigmask(SIG_SETMASK, &all, &before);
    lock();
    struct slot *slot = arm(memory, own_thread_id());
    int result = slot ? 0 : -errno;
    stack_t stack;
    if (slot && real_functions()->sigaltstack(NULL, &stack) == 0 &&
        signal_stack_provide(&slot->stack, &stack))
        real_functions()->sigaltstack(&stack, NULL);
    locked = false;
    if (slot)
        start_user_timer(slot);
    real_functions()->pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

void timers_add_own_thread(void)
{
    int saved = errno;
    struct agent_memory *memory = connection_hold();
    if (memory && !memory->stopped)
        add_own_thread(memory);
    if (memory)
        connection_release();
    errno = saved;
}

/* opendir() would allocate, and a profile of the program's memory would show that. */
static void arm_other_threads(struct agent_memory *memory)
{
    long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[1024];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const char *next = entries; next < entries + size;) {
            const struct dirent64 *entry = (const void *)next;
            next += entry->d_reclen;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            lock();
            if (tid > 0 && tid != own_thread_id())
                arm(memory, tid);
            locked = false;
        }
    }
    syscall(SYS_close, folder);
}

int timers_start(const struct agent_invitation *invitation)
{
    period = invitation->period;
    may_use_perf = invitation->permitted & AGENT_MAY_USE_PERF;
    tick_clock =
        invitation->permitted & AGENT_MAY_TICK_IN_KERNEL ? CPU_CLOCK_TICKS : CPU_CLOCK_USER_TICKS;
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    tick = nanoseconds_of(resolution);
    struct agent_memory *memory = connection_hold();
    if (!memory)
        return 0;
    int result = add_own_thread(memory);
    if (!result)
        arm_other_threads(memory);
    connection_release();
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
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        slot->timer = NO_TIMER;
        slot->user_timer.mapping = NULL;
        slot->tid = slot->stack && slot->stack == stand_in_stack ? own_thread_id() : 0;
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

/* On a slow machine a sample can take longer than the period, and the thread would do nothing else.
 */
static void sample_if_rested(struct agent_memory *memory, struct slot *slot, uint64_t now,
                             struct sample_kind kind, const ucontext_t *context)
{
    if (slot->paid_until > now + SAMPLING_BURST) {
        memory->lost++;
        return;
    }
    struct sampled_thread thread = {.alternate_stack = context->uc_stack, .python = &slot->python};
    read_registers(context, thread.registers);
    sample_take(memory, &thread, kind);
    slot->sampled_until = read_clock(slot->tid, CPU_CLOCK_EXACT);
    slot->paid_until =
        (slot->paid_until > now ? slot->paid_until : now) + 2 * (slot->sampled_until - now);
}

static void on_tick(struct agent_memory *memory, struct slot *slot, ucontext_t *context)
{
    struct thread_clocks now = read_clocks(slot->tid);
    /* A tick that has met our own system calls says nothing about the program's. */
    if (slot->user_timer.mapping && now.exact - slot->sampled_until < SIGNAL_DELAY_MAX / 4)
        slot->weights.seen.ticks = now.ticks, slot->weights.seen.user_ticks = now.user_ticks;
    struct tick_sample sample = weights_of_tick(&slot->weights, now, slot->user_timer.mapping);
    if (++memory->ticks % TICKS_PER_LOOK == 0)
        connection_check_recorder(memory);
    if (sample.is_locked)
        memory->locked_ticks++;
    if (sample.weight)
        sample_if_rested(
            memory, slot, now.exact,
            (struct sample_kind){.weight = sample.weight, .in_kernel = sample.in_kernel}, context);
    /* The return from the handler installs it. */
    signal_stack_provide(&slot->stack, &context->uc_stack);
    /* The first signal comes only once, and is lost if one of a tick is pending then. */
    if (slot->first_interval && slot->user_timer.mapping && !sample.in_kernel &&
        now.exact > slot->first_due + FIRST_OVERDUE_TICKS * tick + period)
        slot->wants_user_timer = true;
    if (may_use_perf && switch_rate_observe(&slot->switch_rate)) {
        user_timer_stop(&slot->user_timer);
        slot->wants_user_timer = !slot->switch_rate.is_high;
    }
    start_user_timer(slot);
    arm_wanted_threads(memory, false);
}

static void on_user_timer(struct agent_memory *memory, struct slot *slot, const ucontext_t *context)
{
    uint64_t now = read_clock(slot->tid, CPU_CLOCK_EXACT);
    uint64_t first = slot->first_interval;
    /* A first one that is late was due in the kernel. The next that counts is a period after that.
     */
    uint64_t late = first && now > slot->first_due ? now - slot->first_due : 0;
    if (late > SIGNAL_DELAY_MAX && late > first / 2) {
        await_first_sample(slot, period - late % period);
        return;
    }
    weights_note_user_time(&slot->weights, now, first ? first : period);
    sample_if_rested(memory, slot, now, (struct sample_kind){.weight = period}, context);
    if (first)
        user_timer_start(&slot->user_timer, sampling_signal, period, true);
    slot->first_interval = 0;
}

static bool is_tick(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && (info->si_value.sival_int & ~UINT16_MAX) == TICK_MARK;
}

bool timers_sent(const siginfo_t *info)
{
    return is_tick(info) || user_timer_sent(info);
}

/* A thread that has no user timer of its own gets such a signal from the stackwell process. */
void timers_handle(const siginfo_t *info, ucontext_t *context)
{
    struct agent_memory *memory = connection_hold();
    if (!memory)
        return;
    uint32_t number = is_tick(info) ? (uint32_t)info->si_value.sival_int & UINT16_MAX : own_slot;
    struct slot *slot = &slots[number < slot_count ? number : 0];
    if (slot->tid != own_thread_id() || !(is_tick(info) || slot->user_timer.mapping)) {
        if (!memory->stopped)
            arm_wanted_threads(memory, true);
    } else if (memory->stopped) {
        if (try_lock()) {
            delete_timer(slot);
            locked = false;
        }
    } else if (is_tick(info)) {
        on_tick(memory, slot, context);
    } else {
        on_user_timer(memory, slot, context);
    }
    connection_release();
}
