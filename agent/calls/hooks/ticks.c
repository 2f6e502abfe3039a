#include "calls/hooks/ticks.h"

#include "calls/base/sandbox.h"
#include "calls/tree/hook.h"
#include "calls/tree/liveness.h"
#include "common/stand_in_stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    TICK_SIGNAL = 32,
    PERIOD_NANOSECONDS = 1000000,
    TIMER_MARK = 0x53574750,
    HAS_RESTORER = 0x04000000,
    /* The calling thread's CPU clocks that advance only at ticks: all its time, and user time. */
    CLOCK_THREAD_TICKS = -4,
    CLOCK_THREAD_USER_TICKS = -3,
    /* How many ticks in a row a thread may miss by chance. */
    MISSED_TICKS_MAX = 4,

    /* For our handler, and for one of the program's that it interrupts. */
    HANDLERS_SIZE = 10 << 10,
};

struct kernel_signal_action {
    void (*handler)(int number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

__attribute__((visibility("hidden"))) void return_from_signal(void);
/* Another C library gives the signal another job. */
extern const char *gnu_get_libc_version(void) __attribute__((weak, visibility("default")));

static _Atomic bool has_signal, is_stopped;
static void (*_Atomic cancel_handler)(int number, siginfo_t *info, void *context);
/* These values hold for hooks that run before our constructor. */
static uint64_t tick_length = 10000000;
static size_t least_stack_size = 64 << 10;

__attribute__((constructor(101))) static void look_at_machine(void)
{
    int saved = errno;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_length = (uint64_t)tick.tv_nsec;
    least_stack_size = 2 * signal_frame_size() + HANDLERS_SIZE;
    errno = saved;
}

static void take_sample(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    if (!time)
        end_calls_below(thread, seen->stack, stack_pointer(), 0);
    const struct frame *frame = thread->top;
    if (frame->node != frame->charged)
        thread->nodes[frame->node].self += seen->detail;
}

static uint64_t ticked_time(void)
{
    int saved = errno;
    struct timespec time = {0};
    syscall(SYS_clock_gettime, CLOCK_THREAD_TICKS, &time);
    errno = saved;
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/*
 * A thread that often yields can be off its CPU at many ticks in a row. What it did meanwhile is
 * not known, unlike in a long system call, where the ticks do meet it.
 */
static uint64_t weigh(struct thread *thread, const siginfo_t *info)
{
    uint64_t weight = (uint64_t)(1 + info->si_overrun) * PERIOD_NANOSECONDS;
    uint64_t met = ticked_time() - thread->ticked;
    thread->ticked += met;
    if (weight <= met + MISSED_TICKS_MAX * tick_length)
        return weight;
    trace_link.memory->unsampled += weight - met;
    return met;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    ucontext_t *interrupted = context;
    if (info->si_code != SI_TIMER || info->si_value.sival_int != TIMER_MARK) {
        /* A cancellation does not return, and its cleanup is to have the thread's own mask. */
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &interrupted->uc_sigmask, NULL, sizeof(uint64_t));
        if (cancel_handler)
            cancel_handler(number, info, context);
    } else if (!is_stopped) {
        hook_run(take_sample, 0, CONTEXT_STACK(interrupted), 0, weigh(own_thread, info));
    }
}

/* .NET leaves its signal stack while a frame there is still in use, which ours would overwrite. */
static bool uses_signal_stack(void)
{
    return !(trace_link.memory->facts & (CALLS_DOTNET_HOOKED | CALLS_DOTNET_SEEN));
}

static bool take_signal(void)
{
    struct kernel_signal_action present = {0};
    struct kernel_signal_action ours = {
        on_signal, SA_SIGINFO | SA_RESTART | HAS_RESTORER | (uses_signal_stack() ? SA_ONSTACK : 0),
        return_from_signal, UINT64_MAX};
    syscall(SYS_rt_sigaction, TICK_SIGNAL, NULL, &present, sizeof present.mask);
    if (present.handler != on_signal && (uintptr_t)present.handler > (uintptr_t)SIG_IGN)
        cancel_handler = present.handler;
    has_signal = syscall(SYS_rt_sigaction, TICK_SIGNAL, &ours, NULL, sizeof ours.mask) == 0;
    return has_signal;
}

static int kernel_sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)syscall(SYS_sigaltstack, stack, old);
}

/* Changes `current` to our stack if it is none, or too small. */
static bool stand_in(stack_t *current)
{
    if (current->ss_size >= least_stack_size)
        return false;
    stand_in_stack_replace(current);
    return true;
}

/* It stays with the slot. After a fork, a thread keeps the one that it had. Signals are blocked. */
static bool make_stack(struct thread *thread)
{
    stand_in_stack = stand_in_stack ?: thread->tick_stack;
    if (!stand_in_stack_make(own_memory_reserve))
        return false;
    thread->tick_stack = stand_in_stack;
    stack_t current;
    return kernel_sigaltstack(NULL, &current) == 0 &&
           (!stand_in(&current) || kernel_sigaltstack(&current, NULL) == 0);
}

/* Where a tick's signal would cut a system call short, only user time is sampled. */
void ticks_start(struct thread *thread)
{
    SHELTERED;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TICK_SIGNAL,
                             .sigev_value.sival_int = TIMER_MARK,
                             ._sigev_un._tid = thread->shared->tid};
    struct itimerspec times = {{0, PERIOD_NANOSECONDS}, {0, PERIOD_NANOSECONDS}};
    clockid_t clock = trace_link.invitation.permitted & AGENT_MAY_TICK_IN_KERNEL
                          ? CLOCK_THREAD_CPUTIME_ID
                          : CLOCK_THREAD_USER_TICKS;
    thread->has_tried_timer = true;
    thread->has_timer = gnu_get_libc_version && !is_stopped && sandbox_allows_timers() &&
                        (!uses_signal_stack() || make_stack(thread)) && take_signal() &&
                        syscall(SYS_timer_create, clock, &event, &thread->timer) == 0;
    if (!thread->has_timer) {
        trace_link.memory->facts |= CALLS_NO_TIMER;
        return;
    }
    thread->ticked = ticked_time();
    syscall(SYS_timer_settime, thread->timer, 0, &times, NULL);
}

static void stop_thread(struct thread *thread)
{
    if (thread->has_timer && !trace_link.is_over)
        trace_link.memory->facts |= CALLS_NO_TIMER;
    thread_delete_timer(thread);
}

void ticks_stop(void)
{
    is_stopped = true;
    threads_visit(stop_thread);
}

void ticks_allow(void)
{
    is_stopped = false;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

EXPORTED int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    return stand_in_sigaltstack(kernel_sigaltstack, stand_in_stack && !is_stopped ? stand_in : NULL,
                                stack, old);
}

/* Before glibc 2.34 it is in libpthread, which may have been loaded for one library alone. */
static __typeof__(pthread_cancel) *find_real_cancel(void)
{
    void *function = dlsym(RTLD_NEXT, "pthread_cancel");
    return function ?: dlsym(dlopen("libpthread.so.0", RTLD_NOW | RTLD_NOLOAD), "pthread_cancel");
}

/* At its first call, glibc installs its own handler, which ignores our signals. */
EXPORTED int pthread_cancel(pthread_t thread)
{
    static __typeof__(pthread_cancel) *_Atomic real;
    if (!real)
        real = find_real_cancel();
    int result = real(thread);
    if (has_signal && !is_stopped) {
        SHELTERED;
        take_signal();
    }
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
