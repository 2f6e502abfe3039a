#include "sources/ptrace/thread_account.h"

#include "base/system.h"

/* In which /proc gives it. */
#define SYSTEM_TIME_STEP ((int64_t)(10 * MILLISECOND))

enum {
    /* How far, in periods, samples may be ahead of the kernel's counts, or behind them. */
    TOLERANCE = 2,
    /* Likewise for time on a CPU, where a look finds all of a period or nothing. */
    RUNNING_TOLERANCE = 4,
    /* How many times its share a sample may be given, and how many periods are remembered for that.
     */
    RAISE_FACTOR_MAX = 2,
    RUNNING_MEMORY = 7,
};

static void tell(const struct ledger *ledger, struct resolver *resolver, struct moment moment,
                 stack_id stack, enum wait wait, uint64_t weight)
{
    const struct thread_account_terms *terms = ledger->terms;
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

static int64_t periods(const struct ledger *ledger, int count)
{
    return count * (int64_t)ledger->terms->period;
}

/* How much time on a CPU may wait for a sample. */
static int64_t running_memory(const struct ledger *ledger)
{
    int64_t memory = periods(ledger, RUNNING_MEMORY);
    return memory > 3 * SYSTEM_TIME_STEP ? memory : 3 * SYSTEM_TIME_STEP;
}

static int64_t within(int64_t value, int64_t limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

void thread_account_stay(struct ledger *ledger, uint64_t elapsed)
{
    ledger->untold += elapsed;
}

void thread_account_flush(struct ledger *ledger, struct resolver *resolver, struct moment moment)
{
    if (ledger->wait)
        tell(ledger, resolver, moment, ledger->blocked_stack, ledger->wait, ledger->untold);
    ledger->untold = 0;
}

void thread_account_advance(struct ledger *ledger, uint64_t elapsed,
                            const struct thread_times *gained)
{
    ledger->running = within(ledger->running + (int64_t)gained->running, running_memory(ledger));
    ledger->runnable += (int64_t)gained->runnable;
    ledger->blocked += (int64_t)(elapsed - gained->running - gained->runnable);
    /* A thread that is woken looks as blocked as before until it gets a CPU. */
    uint64_t mistaken =
        min_u64(ledger->untold, gained->runnable - min_u64(gained->runnable, elapsed));
    ledger->untold -= mistaken;
    ledger->blocked += (int64_t)mistaken;
}

void thread_account_note_system_time(struct ledger *ledger, const struct thread_stat *before,
                                     const struct thread_stat *now)
{
    ledger->system = within(ledger->system + (int64_t)(now->system_time - before->system_time),
                            running_memory(ledger) + SYSTEM_TIME_STEP);
    ledger->has_faulted = now->faults != before->faults;
}

void thread_account_blocked(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                            uint64_t elapsed, stack_id stack, enum wait wait)
{
    if (stack != ledger->blocked_stack || wait != ledger->wait)
        thread_account_flush(ledger, resolver, moment);
    ledger->blocked_stack = stack;
    ledger->wait = wait;
    uint64_t amount = nearest_amount(ledger->blocked, elapsed, periods(ledger, TOLERANCE));
    ledger->blocked -= (int64_t)amount;
    ledger->untold += amount;
}

void thread_account_runnable(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                             stack_id stack)
{
    if (!stack || ledger->runnable < (int64_t)ledger->terms->period)
        return;
    tell(ledger, resolver, moment, stack, WAIT_RUN_QUEUE, (uint64_t)ledger->runnable);
    ledger->runnable = 0;
}

/*
 * A stop comes after a page fault has ended, and one from another CPU tends to end up in the next
 * system call. So the thread's system time has the last word on the mode.
 */
void thread_account_running(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                            uint64_t share, stack_id stack, bool in_system_call)
{
    uint64_t weight =
        min_u64(nearest_amount(ledger->running, share, periods(ledger, RUNNING_TOLERANCE)),
                RAISE_FACTOR_MAX * share);
    bool in_kernel = in_system_call
                         ? ledger->system > -periods(ledger, RUNNING_TOLERANCE) - SYSTEM_TIME_STEP
                         : ledger->has_faulted && ledger->system > SYSTEM_TIME_STEP;
    ledger->running -= (int64_t)weight;
    ledger->system -= in_kernel ? (int64_t)weight : 0;
    tell(ledger, resolver, moment, in_kernel ? resolver_in_kernel(resolver, stack) : stack,
         WAIT_NONE, weight);
}

void thread_account_charge(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                           uint64_t time, stack_id stack)
{
    time = min_u64(time, ledger->running > 0 ? (uint64_t)ledger->running : 0);
    ledger->running -= (int64_t)time;
    ledger->system -= (int64_t)time;
    tell(ledger, resolver, moment, stack, WAIT_NONE, time);
}

void thread_account_forget_stack(struct ledger *ledger)
{
    ledger->blocked += (int64_t)ledger->untold;
    ledger->untold = 0;
    ledger->blocked_stack = 0;
    ledger->wait = WAIT_NONE;
}

void thread_account_close(struct ledger *ledger, struct resolver *resolver, struct moment moment)
{
    thread_account_flush(ledger, resolver, moment);
    stack_id stack = resolver_running_stack(resolver, moment.pid, moment.tid);
    thread_account_runnable(ledger, resolver, moment, stack ? stack : ledger->blocked_stack);
    *ledger = (struct ledger){.terms = ledger->terms};
}
