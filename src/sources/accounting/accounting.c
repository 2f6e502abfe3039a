#include "sources/accounting/accounting.h"

#include "base/system.h"
#include "profile/gap.h"
#include "profile/held_events.h"
#include "sources/accounting/accounts.h"

#include <math.h>
#include <unistd.h>

#define READING_INTERVAL (100 * MILLISECOND)
#define OVERLOAD_MEMORY (2 * SECOND)
/*
 * What /proc drops of the children's time on average, rounding two figures down to 10 ms. Allowing
 * for the worst case would let an excess through, which cannot be taken back.
 */
#define CHILDREN_ROUNDING (10.0 * MILLISECOND)
/* An excess of less than this part of the samples is left as it is. */
#define NEGLIGIBLE 0.0025
/* The most that is taken off samples, for their own process's excess and for that of all. */
#define OWN_CUT_MAX 0.75
#define COMMON_CUT_MAX 0.25

enum {
    /* Readings are at least this many times as far apart as they take. */
    READING_PACE = 500,
    /* The bounds, in periods, on how far chance is taken to put samples ahead or behind. */
    TOLERANCE_MIN = 4,
    TOLERANCE_MAX = 100,
    HELD_EVENTS_MAX = 65536,
};

struct accounting {
    struct sink sink, *next;
    const struct target *target;
    struct profile *profile;
    struct resolver *resolver;
    type_id type;
    uint64_t cpu_count, tick;

    struct accounts accounts;
    struct held_events held;
    uint64_t now, next_reading;
    enum gap common_reason;
    bool misses_system_time;
    uint64_t overloaded_until;
};

static struct account *account_of(struct accounting *self, thread_id thread)
{
    const struct process *process = process_of_thread(self->profile, thread);
    return accounts_find(&self->accounts, process->pid, process->parent_pid);
}

static bool is_cpu_sample(const struct accounting *self, const struct event *event)
{
    return event->kind == EVENT_SAMPLE && event->sample.type == self->type &&
           event->sample.state == STATE_RUNNING && event->thread &&
           !stack_unsampled_reason(self->profile, event->sample.stack);
}

static void count_sample(struct accounting *self, const struct event *event)
{
    const struct profile *profile = self->profile;
    const struct sample *sample = &event->sample;
    bool in_kernel =
        profile->frames.items[profile->stacks.items[sample->stack].frame].kind == CODE_KERNEL;
    struct balance *own = &account_of(self, event->thread)->own;
    own->due.total -= (int64_t)sample->weight;
    own->due.system -= in_kernel ? (int64_t)sample->weight : 0;
    /* Evenly spaced samples vary less than independent ones. */
    own->variance += (double)sample->weight * (double)sample->weight / 4;
    own->held += sample->weight;
}

static void follow_task(struct accounting *self, const struct event *event)
{
    struct account *account = account_of(self, event->thread);
    bool is_main_thread = self->profile->threads.items[event->thread].tid == account->pid;
    if (event->kind == EVENT_FORK && !is_main_thread)
        account->starts_threads = true;
    if (event->kind == EVENT_EXIT && event->fork.parent_pid > 0) {
        account->parent_pid = event->fork.parent_pid;
        account->knows_parent = true;
    }
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct accounting *self = CONTAINER_OF(sink, struct accounting, sink);
    if (is_cpu_sample(self, event))
        count_sample(self, event);
    else if (event->kind == EVENT_FORK || event->kind == EVENT_EXEC || event->kind == EVENT_EXIT)
        follow_task(self, event);
    else if (event->kind == EVENT_LOSS)
        accounting_explain_overload(self);
    held_events_add(&self->held, event);
    return true;
}

static enum gap reason_in_kernel(const struct accounting *self, enum gap reason)
{
    bool is_general = reason == GAP_UNSAMPLED_BETWEEN || reason == GAP_UNSAMPLED_THREADS ||
                      reason == GAP_UNSAMPLED_TICKS;
    return is_general && self->misses_system_time ? GAP_UNSAMPLED_SYSTEM : reason;
}

static void book(struct accounting *self, int32_t pid, struct balance *balance,
                 struct cpu_time time, enum gap reason)
{
    if (time.total <= 0)
        return;
    uint64_t system = time.system > 0 ? min_u64((uint64_t)time.system, (uint64_t)time.total) : 0;
    resolver_unsampled(
        self->resolver, pid, self->now,
        &(struct unsampled){self->type, reason, (uint64_t)time.total - system, false});
    resolver_unsampled(
        self->resolver, pid, self->now,
        &(struct unsampled){self->type, reason_in_kernel(self, reason), system, true});
    balance->due = cpu_time_minus(balance->due, (struct cpu_time){time.total, (int64_t)system});
    balance->due_at[0] -= time.total;
    balance->due_at[1] -= time.total;
}

static enum gap reason_of(const struct accounting *self, const struct account *account,
                          const struct balance *balance)
{
    if (balance == &account->children)
        return GAP_UNSAMPLED_CHILDREN;
    if (account->reason)
        return account->reason;
    if (self->now < self->overloaded_until)
        return GAP_UNSAMPLED_RATE;
    if (self->common_reason)
        return self->common_reason;
    return account->starts_threads ? GAP_UNSAMPLED_THREADS : GAP_UNSAMPLED_BETWEEN;
}

static void book_due(struct accounting *self, struct account *account, struct balance *balance,
                     int64_t amount)
{
    book(self, account->pid, balance, (struct cpu_time){amount, balance->due.system},
         reason_of(self, account, balance));
}

/* The kernel's last figures for it cannot be had, so its latest samples are taken as they are. */
static void close_orphan(struct accounts *accounts, struct account *account)
{
    struct accounting *self = CONTAINER_OF(accounts, struct accounting, accounts);
    book_due(self, account, &account->own, account->own.due_at[0]);
    book_due(self, account, &account->children, account->children.due_at[0]);
}

struct accounting *accounting_new(const struct target *target, const event_list *events,
                                  struct profile *profile, struct sink **chain)
{
    const struct chosen_event *clock = events_cpu_clock(events);
    if (!clock || target->kind == TARGET_CGROUP || target->kind == TARGET_MACHINE)
        return NULL;
    struct accounting *self = allocate(1, sizeof *self);
    *self = (struct accounting){
        .sink = {accept_event},
        .next = *chain,
        .target = target,
        .profile = profile,
        .type = clock->type,
        .cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .tick = cpu_tick_length(),
        .accounts = {.ignores_children = target->is_one_program, .on_orphan = close_orphan}};
    vector_for_each (pid, &target->pids.ids)
        accounts_find(&self->accounts, *pid, -1)->knows_parent = true;
    *chain = &self->sink;
    return self;
}

void accounting_free(struct accounting *self)
{
    if (!self)
        return;
    accounts_free(&self->accounts);
    held_events_free(&self->held);
    free(self);
}

void accounting_begin(struct accounting *self, struct resolver *resolver)
{
    if (self)
        self->resolver = resolver;
}

void accounting_restart(struct accounting *self)
{
    if (!self)
        return;
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->target, &pids);
    vector_for_each (pid, &pids.ids)
        accounts_find(&self->accounts, *pid, -1);
    accounts_start_from_now(&self->accounts);
}

static double tolerance(const struct accounting *self, const struct balance *balance)
{
    double period = (double)self->profile->types.items[self->type].period;
    return fmin(TOLERANCE_MIN * period + 3 * sqrt(balance->variance), TOLERANCE_MAX * period);
}

/*
 * A reading comes a moment after the drain, and may count a child twice as it is waited for. So
 * only what two readings in a row have found missing is booked. Some is left for later samples to
 * make up, since a booking cannot be taken back.
 */
static void book_clear_shortfall(struct accounting *self, struct account *account,
                                 struct balance *balance)
{
    int64_t amount =
        balance->due_at[0] < balance->due_at[1] ? balance->due_at[0] : balance->due_at[1];
    int64_t limit = (int64_t)tolerance(self, balance);
    if (amount > limit)
        book_due(self, account, balance, amount - limit / 2);
}

void accounting_read_now(struct accounting *self)
{
    if (!self)
        return;
    self->now = kernel_clock();
    accounts_read(&self->accounts);
}

/* Twice, in case the first reading counts a child twice. */
void accounting_end(struct accounting *self)
{
    accounting_read_now(self);
    accounting_read_now(self);
}

void accounting_update(struct accounting *self, uint64_t now)
{
    if (!self || now < self->next_reading)
        return;
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    accounting_read_now(self);
    uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    self->next_reading = now + max_u64(READING_INTERVAL, READING_PACE * cost);
    accounts_for_each (account, &self->accounts) {
        book_clear_shortfall(self, account, &account->own);
        book_clear_shortfall(self, account, &account->children);
    }
}

void accounting_finalize(struct accounting *self, int32_t pid, struct cpu_time with_children)
{
    if (self)
        account_finalize(accounts_find(&self->accounts, pid, -1), with_children);
}

/* How much too low the latest reading of a process's own time can be. */
static double lag_of(const struct accounting *self, const struct account *account)
{
    bool may_run = account->has_run && !account->is_final;
    return may_run ? (double)(self->tick * min_u64(account->thread_count, self->cpu_count)) : 0;
}

/* Gives the factor by which the balance's held samples are scaled, and credits it with the rest. */
static double cut(struct balance *balance, double part)
{
    int64_t amount = (int64_t)((double)balance->held * part);
    balance->due.total += amount;
    balance->due_at[0] += amount;
    balance->due_at[1] += amount;
    balance->held -= (uint64_t)amount;
    return 1 - part;
}

static double part_to_cut(double excess, uint64_t held, double most)
{
    double part = held ? excess / (double)held : 0;
    return part > NEGLIGIBLE ? fmin(part, most) : 0;
}

/*
 * An excess that chance does not explain comes off the samples of its own process. The rest evens
 * out between processes, and what is left then comes off all samples alike.
 */
static void scale_held_samples(struct accounting *self)
{
    double excess = 0;
    uint64_t held = 0;
    accounts_for_each (account, &self->accounts) {
        struct balance *own = &account->own;
        double lag = lag_of(self, account);
        double beyond_chance = -(double)own->due_at[0] - lag - tolerance(self, own);
        account->scale = cut(own, part_to_cut(beyond_chance, own->held, OWN_CUT_MAX));
        excess -= (double)(own->due_at[0] + account->children.due_at[0]) + lag +
                  (account->reaped_at && !account->is_final ? CHILDREN_ROUNDING : 0);
        held += own->held + account->children.held;
    }
    double part = part_to_cut(excess, held, COMMON_CUT_MAX);
    accounts_for_each (account, &self->accounts) {
        account->scale *= cut(&account->own, part);
        cut(&account->children, part);
        account->own.held = account->children.held = 0;
    }
    vector_for_each (event, &self->held.events) {
        if (!is_cpu_sample(self, event))
            continue;
        int32_t pid = process_of_thread(self->profile, event->thread)->pid;
        const struct account *account = map_pointer(&self->accounts.by_pid, (uint32_t)pid);
        double scale = account ? account->scale : 1 - part;
        event->sample.weight = (uint64_t)((double)event->sample.weight * scale);
    }
}

/* By chance some balances are ahead and some behind. Only the difference is missing. */
static void book_all_that_is_due(struct accounting *self)
{
    double net = 0;
    double behind = 0;
    accounts_for_each (account, &self->accounts) {
        double dues[] = {(double)account->own.due.total, (double)account->children.due.total};
        net += dues[0] + dues[1];
        behind += fmax(dues[0], 0) + fmax(dues[1], 0);
    }
    if (net <= 0)
        return;
    accounts_for_each (account, &self->accounts) {
        struct balance *balances[] = {&account->own, &account->children};
        for (size_t i = 0; i < COUNT_OF(balances); i++)
            book_due(self, account, balances[i],
                     (int64_t)((double)balances[i]->due.total * net / behind));
    }
}

bool accounting_is_full(const struct accounting *self)
{
    return self && self->held.events.count >= HELD_EVENTS_MAX;
}

bool accounting_release(struct accounting *self, bool is_last, struct error *error)
{
    if (!self)
        return true;
    if (is_last)
        accounts_conclude(&self->accounts);
    scale_held_samples(self);
    if (is_last)
        book_all_that_is_due(self);
    return held_events_release(&self->held, self->next, error);
}

void accounting_read_since(struct accounting *self, uint64_t time)
{
    if (self && self->now < time)
        accounting_read_now(self);
}

static struct open_balance describe_balance(struct accounting *self, const struct account *account,
                                            const struct balance *balance)
{
    enum gap reason = reason_of(self, account, balance);
    struct event event = resolver_unsampled_event(self->resolver, account->pid, self->now,
                                                  &(struct unsampled){.reason = reason});
    stack_id system = resolver_gap(self->resolver, reason_in_kernel(self, reason));
    return (struct open_balance){.pid = account->pid,
                                 .parent_pid = account->parent_pid,
                                 .is_of_children = balance == &account->children,
                                 .due = balance->due,
                                 .charged = balance->charged,
                                 .reaped_at = account->reaped_at,
                                 .thread = event.thread,
                                 .user_stack = event.sample.stack,
                                 .system_stack = resolver_in_kernel(self->resolver, system)};
}

struct open_balances accounting_open_balances(struct accounting *self)
{
    struct open_balances open = {.type = self ? self->type : TYPE_UNKNOWN};
    if (!self)
        return open;
    accounts_for_each (account, &self->accounts) {
        vector_push(&open.all, describe_balance(self, account, &account->own));
        vector_push(&open.all, describe_balance(self, account, &account->children));
    }
    return open;
}

void accounting_explain(struct accounting *self, int32_t pid, enum gap reason)
{
    if (self)
        accounts_find(&self->accounts, pid, -1)->reason = reason;
}

void accounting_explain_all(struct accounting *self, enum gap reason)
{
    if (self)
        self->common_reason = reason;
}

void accounting_explain_system_time(struct accounting *self)
{
    if (self)
        self->misses_system_time = true;
}

void accounting_explain_overload(struct accounting *self)
{
    if (self)
        self->overloaded_until = kernel_clock() + OVERLOAD_MEMORY;
}

void accounting_book(struct accounting *self, const struct moment *moment, struct cpu_time charged,
                     enum gap reason)
{
    if (!self)
        return;
    struct balance *own = &accounts_find(&self->accounts, moment->pid, -1)->own;
    struct cpu_time covered = cpu_time_minus(own->charged, own->due);
    self->now = moment->time;
    book(self, moment->pid, own, cpu_time_minus(charged, covered), reason);
}

void accounting_list_descendants(const struct accounting *self, struct id_list *pids)
{
    if (!self)
        return;
    accounts_for_each (account, &self->accounts)
        if (!id_list_contains(&self->target->pids, account->pid) &&
            procfs_live_thread(account->pid))
            vector_push(&pids->ids, account->pid);
}
