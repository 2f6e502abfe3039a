#include "sources/ptrace/thread_account.h"

#include "base/system.h"

/* In which /proc gives it. */
#define SYSTEM_TIME_STEP ((int64_t)(10 * MILLISECOND))

enum {
    /* How far, in periods, samples may be ahead of the kernel's counts, or behind them. */
    TOLERANCE = 2,
    /* Likewise for time on a CPU, where a poll finds all of a period or nothing. */
    RUNNING_TOLERANCE = 4,
    RAISE_FACTOR_MAX = 2, /* how many times its share a sample may be given */
    RUNNING_MEMORY = 7,   /* how many periods are remembered for that */
};

static void emit(const struct tracked_thread *thread, stack_id stack, enum wait wait,
                 uint64_t weight, int32_t cpu)
{
    const struct tracker *tracker = thread->tracker;
    if (!weight || (wait && !tracker->counts_waiting))
        return;
    struct moment moment = tracker_moment(thread);
    moment.cpu = cpu;
    resolver_sample(
        tracker->resolver, &moment,
        &(struct sample){.type = tracker->type,
                         .stack = wait ? profile_add_wait(tracker->profile, stack, wait) : stack,
                         .weight = weight,
                         .state = wait_state(wait)});
}

/* As near to `share` as leaves the balance within the tolerance. */
static uint64_t nearest_amount(int64_t balance, uint64_t share, int64_t tolerance)
{
    int64_t amount = (int64_t)share;
    if (amount > balance + tolerance)
        amount = balance + tolerance;
    if (amount < balance - tolerance)
        amount = balance - tolerance;
    return amount < 0 ? 0 : (uint64_t)amount;
}

static int64_t periods(const struct tracked_thread *thread, int count)
{
    return count * (int64_t)thread->tracker->period;
}

/* How much time on a CPU may wait for a sample. */
static int64_t running_memory(const struct tracked_thread *thread)
{
    int64_t memory = periods(thread, RUNNING_MEMORY);
    return memory > 3 * SYSTEM_TIME_STEP ? memory : 3 * SYSTEM_TIME_STEP;
}

static int64_t within(int64_t value, int64_t limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

void thread_account_stay(struct tracked_thread *thread, uint64_t until)
{
    if (!thread->is_settled || until <= thread->polled_at)
        return;
    thread->account.pending += until - thread->polled_at;
    thread->polled_at = until;
}

void thread_account_flush(struct tracked_thread *thread)
{
    struct thread_account *account = &thread->account;
    if (account->wait)
        emit(thread, account->blocked_stack, account->wait, account->pending, CPU_UNKNOWN);
    account->pending = 0;
}

void thread_account_advance(struct tracked_thread *thread, uint64_t elapsed,
                            const struct thread_times *gained)
{
    struct thread_account *account = &thread->account;
    account->running = within(account->running + (int64_t)gained->running, running_memory(thread));
    account->runnable += (int64_t)gained->runnable;
    account->blocked += (int64_t)(elapsed - gained->running - gained->runnable);
    /* A thread that is woken looks as blocked as before until it gets a CPU. */
    uint64_t mistaken =
        min_u64(account->pending, gained->runnable - min_u64(gained->runnable, elapsed));
    account->pending -= mistaken;
    account->blocked += (int64_t)mistaken;
}

void thread_account_note_system_time(struct tracked_thread *thread,
                                     const struct thread_stat *before)
{
    thread->account.system =
        within(thread->account.system + (int64_t)(thread->stat.system_time - before->system_time),
               running_memory(thread) + SYSTEM_TIME_STEP);
    thread->account.has_faulted = thread->stat.faults != before->faults;
}

void thread_account_blocked(struct tracked_thread *thread, uint64_t elapsed, stack_id stack,
                            enum wait wait)
{
    struct thread_account *account = &thread->account;
    if (stack != account->blocked_stack || wait != account->wait)
        thread_account_flush(thread);
    account->blocked_stack = stack;
    account->wait = wait;
    uint64_t amount = nearest_amount(account->blocked, elapsed, periods(thread, TOLERANCE));
    account->blocked -= (int64_t)amount;
    account->pending += amount;
}

void thread_account_runnable(struct tracked_thread *thread, stack_id stack)
{
    if (!stack || thread->account.runnable < (int64_t)thread->tracker->period)
        return;
    emit(thread, stack, WAIT_RUN_QUEUE, (uint64_t)thread->account.runnable, CPU_UNKNOWN);
    thread->account.runnable = 0;
}

/*
 * A stop comes after a page fault has ended, and one from another CPU tends to end up in the next
 * system call. So the thread's system time has the last word on the mode. Where it denies such a
 * call, the thread was somewhere else, and that time is left unsampled.
 */
void thread_account_running(struct tracked_thread *thread, uint64_t share, stack_id stack,
                            struct stop_place place)
{
    struct thread_account *account = &thread->account;
    uint64_t weight =
        min_u64(nearest_amount(account->running, share, periods(thread, RUNNING_TOLERANCE)),
                RAISE_FACTOR_MAX * share);
    bool in_kernel = place.is_in_system_call
                         ? account->system > -periods(thread, RUNNING_TOLERANCE) - SYSTEM_TIME_STEP
                         : account->has_faulted && account->system > SYSTEM_TIME_STEP;
    account->running -= (int64_t)weight;
    account->system -= in_kernel ? (int64_t)weight : 0;
    if (place.is_distant && place.is_in_system_call && !in_kernel)
        return;
    emit(thread, in_kernel ? resolver_in_kernel(thread->tracker->resolver, stack) : stack,
         WAIT_NONE, weight, thread->stat.cpu);
}

void thread_account_charge(struct tracked_thread *thread, uint64_t time, stack_id stack)
{
    struct thread_account *account = &thread->account;
    time = min_u64(time, account->running > 0 ? (uint64_t)account->running : 0);
    account->running -= (int64_t)time;
    account->system -= (int64_t)time;
    emit(thread, stack, WAIT_NONE, time, CPU_UNKNOWN);
}

void thread_account_close(struct tracked_thread *thread)
{
    thread_account_flush(thread);
    thread->account.runnable += (int64_t)thread->account.queued;
    stack_id stack = tracker_running_stack(thread);
    thread_account_runnable(thread, stack ? stack : thread->account.blocked_stack);
    thread->account = (struct thread_account){0};
}
