#include "sources/ptrace/thread_account.h"

#include "base/system.h"

/* In which /proc gives it. */
#define SYSTEM_TIME_STEP ((int64_t)(10 * MILLISECOND))

enum {
    /* How far, in periods, samples may be ahead of the kernel's counts, or behind them. */
    TOLERANCE = 2,
    /* Likewise for time on a CPU, where a poll finds all of a period or nothing. */
    RUNNING_TOLERANCE = 4,
    /* How many times its share a sample may be given, and how many periods are remembered for that.
     */
    RAISE_FACTOR_MAX = 2,
    RUNNING_MEMORY = 7,
};

static void emit(const struct thread_account *account, struct resolver *resolver,
                 struct moment moment, stack_id stack, enum wait wait, uint64_t weight)
{
    const struct thread_account_terms *terms = account->terms;
    if (!weight || !(wait ? terms->counts_waiting : terms->counts_running))
        return;
    resolver_sample(
        resolver, &moment,
        &(struct sample){.type = terms->type,
                         .stack = wait ? profile_add_wait(terms->profile, stack, wait) : stack,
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

static int64_t periods(const struct thread_account *account, int count)
{
    return count * (int64_t)account->terms->period;
}

/* How much time on a CPU may wait for a sample. */
static int64_t running_memory(const struct thread_account *account)
{
    int64_t memory = periods(account, RUNNING_MEMORY);
    return memory > 3 * SYSTEM_TIME_STEP ? memory : 3 * SYSTEM_TIME_STEP;
}

static int64_t within(int64_t value, int64_t limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

void thread_account_stay(struct thread_account *account, uint64_t elapsed)
{
    account->pending += elapsed;
}

void thread_account_flush(struct thread_account *account, struct resolver *resolver,
                          struct moment moment)
{
    if (account->wait)
        emit(account, resolver, moment, account->blocked_stack, account->wait, account->pending);
    account->pending = 0;
}

void thread_account_advance(struct thread_account *account, uint64_t elapsed,
                            const struct thread_times *gained)
{
    account->running = within(account->running + (int64_t)gained->running, running_memory(account));
    account->runnable += (int64_t)gained->runnable;
    account->blocked += (int64_t)(elapsed - gained->running - gained->runnable);
    /* A thread that is woken looks as blocked as before until it gets a CPU. */
    uint64_t mistaken =
        min_u64(account->pending, gained->runnable - min_u64(gained->runnable, elapsed));
    account->pending -= mistaken;
    account->blocked += (int64_t)mistaken;
}

void thread_account_note_system_time(struct thread_account *account,
                                     const struct thread_stat *before,
                                     const struct thread_stat *now)
{
    account->system = within(account->system + (int64_t)(now->system_time - before->system_time),
                             running_memory(account) + SYSTEM_TIME_STEP);
    account->has_faulted = now->faults != before->faults;
}

void thread_account_blocked(struct thread_account *account, struct resolver *resolver,
                            struct moment moment, uint64_t elapsed, stack_id stack, enum wait wait)
{
    if (stack != account->blocked_stack || wait != account->wait)
        thread_account_flush(account, resolver, moment);
    account->blocked_stack = stack;
    account->wait = wait;
    uint64_t amount = nearest_amount(account->blocked, elapsed, periods(account, TOLERANCE));
    account->blocked -= (int64_t)amount;
    account->pending += amount;
}

void thread_account_runnable(struct thread_account *account, struct resolver *resolver,
                             struct moment moment, stack_id stack)
{
    if (!stack || account->runnable < (int64_t)account->terms->period)
        return;
    emit(account, resolver, moment, stack, WAIT_RUN_QUEUE, (uint64_t)account->runnable);
    account->runnable = 0;
}

/*
 * A stop comes after a page fault has ended, and one from another CPU tends to end up in the next
 * system call. So the thread's system time has the last word on the mode.
 */
void thread_account_running(struct thread_account *account, struct resolver *resolver,
                            struct moment moment, uint64_t share, stack_id stack,
                            bool in_system_call)
{
    uint64_t weight =
        min_u64(nearest_amount(account->running, share, periods(account, RUNNING_TOLERANCE)),
                RAISE_FACTOR_MAX * share);
    bool in_kernel = in_system_call
                         ? account->system > -periods(account, RUNNING_TOLERANCE) - SYSTEM_TIME_STEP
                         : account->has_faulted && account->system > SYSTEM_TIME_STEP;
    account->running -= (int64_t)weight;
    account->system -= in_kernel ? (int64_t)weight : 0;
    emit(account, resolver, moment, in_kernel ? resolver_in_kernel(resolver, stack) : stack,
         WAIT_NONE, weight);
}

void thread_account_charge(struct thread_account *account, struct resolver *resolver,
                           struct moment moment, uint64_t time, stack_id stack)
{
    time = min_u64(time, account->running > 0 ? (uint64_t)account->running : 0);
    account->running -= (int64_t)time;
    account->system -= (int64_t)time;
    emit(account, resolver, moment, stack, WAIT_NONE, time);
}

void thread_account_close(struct thread_account *account, struct resolver *resolver,
                          struct moment moment)
{
    thread_account_flush(account, resolver, moment);
    stack_id stack = resolver_running_stack(resolver, moment.pid, moment.tid);
    thread_account_runnable(account, resolver, moment, stack ? stack : account->blocked_stack);
    *account = (struct thread_account){.terms = account->terms};
}
