#include "capture/observer/ledger.h"

enum {
    /* How far, in periods, samples may be ahead of the kernel's counts, or behind them. */
    TOLERANCE = 2
};

static void tell(const struct ledger *ledger, struct resolver *resolver, struct moment moment,
                 stack_id stack, enum wait wait, uint64_t weight)
{
    const struct ledger_terms *terms = ledger->terms;
    if (!weight || !(wait ? terms->counts_waiting : terms->counts_running))
        return;
    resolver_sample(
        resolver, &moment,
        &(struct sample){.type = terms->type,
                         .stack = wait ? profile_add_wait(terms->profile, stack, wait) : stack,
                         .weight = weight,
                         .state = wait_state(wait)});
}

/* Takes as near to `share` from the balance as the tolerance allows. */
static uint64_t withdraw(const struct ledger *ledger, int64_t *balance, uint64_t share)
{
    int64_t tolerance = TOLERANCE * (int64_t)ledger->terms->period;
    int64_t amount = (int64_t)share;
    if (amount > *balance + tolerance)
        amount = *balance + tolerance;
    if (amount < *balance - tolerance)
        amount = *balance - tolerance;
    if (amount < 0)
        amount = 0;
    *balance -= amount;
    return (uint64_t)amount;
}

void ledger_stay(struct ledger *ledger, uint64_t elapsed)
{
    ledger->untold += elapsed;
}

void ledger_flush(struct ledger *ledger, struct resolver *resolver, struct moment moment)
{
    if (ledger->wait)
        tell(ledger, resolver, moment, ledger->blocked_stack, ledger->wait, ledger->untold);
    ledger->untold = 0;
}

void ledger_advance(struct ledger *ledger, uint64_t elapsed, const struct thread_times *gained,
                    bool was_blocked)
{
    /* The first look at a burst also stands for the part of it that will follow the last. */
    if (was_blocked)
        ledger->running_share = elapsed - min_u64(elapsed, gained->runnable);
    else
        ledger->running_share += gained->running;
    ledger->running += (int64_t)gained->running;
    ledger->runnable += (int64_t)gained->runnable;
    ledger->blocked += (int64_t)(elapsed - gained->running - gained->runnable);
    /* A thread that is woken looks as blocked as before until it gets a CPU. */
    uint64_t mistaken =
        min_u64(ledger->untold, gained->runnable - min_u64(gained->runnable, elapsed));
    ledger->untold -= mistaken;
    ledger->blocked += (int64_t)mistaken;
}

void ledger_blocked(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                    uint64_t elapsed, stack_id stack, enum wait wait)
{
    if (stack != ledger->blocked_stack || wait != ledger->wait)
        ledger_flush(ledger, resolver, moment);
    ledger->blocked_stack = stack;
    ledger->wait = wait;
    ledger->untold += withdraw(ledger, &ledger->blocked, elapsed);
}

void ledger_runnable(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                     stack_id stack)
{
    if (!stack || ledger->runnable < (int64_t)ledger->terms->period)
        return;
    tell(ledger, resolver, moment, stack, WAIT_RUN_QUEUE, (uint64_t)ledger->runnable);
    ledger->runnable = 0;
}

void ledger_running(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                    stack_id stack)
{
    tell(ledger, resolver, moment, stack, WAIT_NONE,
         withdraw(ledger, &ledger->running, ledger->running_share));
    ledger->running_share = 0;
}

void ledger_charge(struct ledger *ledger, struct resolver *resolver, struct moment moment,
                   uint64_t time, stack_id stack)
{
    time = min_u64(time, ledger->running_share);
    ledger->running -= (int64_t)time;
    ledger->running_share -= time;
    tell(ledger, resolver, moment, stack, WAIT_NONE, time);
}

void ledger_forget_stack(struct ledger *ledger)
{
    ledger->blocked += (int64_t)ledger->untold;
    ledger->untold = 0;
    ledger->blocked_stack = 0;
    ledger->wait = WAIT_NONE;
}

void ledger_close(struct ledger *ledger, struct resolver *resolver, struct moment moment)
{
    ledger_flush(ledger, resolver, moment);
    stack_id stack = resolver_running_stack(resolver, moment.pid, moment.tid);
    ledger_runnable(ledger, resolver, moment, stack ? stack : ledger->blocked_stack);
    /* Beyond the tolerance is time that no look could place. */
    uint64_t running = withdraw(ledger, &ledger->running, 0);
    if (running && ledger->terms->counts_running)
        tell(ledger, resolver, moment, stack ? stack : resolver_gap(resolver, GAP_NO_USER_STACK),
             WAIT_NONE, running);
    *ledger = (struct ledger){.terms = ledger->terms};
}
