#include "sources/accounting/accounts.h"

#include "base/system.h"
#include "process/thread_files.h"

#include <math.h>

/* /proc rounds the children's two times down to 10 ms each, and a reading can meet an exit. */
#define CHILDREN_SLACK (40.0 * MILLISECOND)

enum {
    GENERATIONS_MAX = 4096, /* numbers that were used again could make a cycle */
};

void accounts_free(struct accounts *accounts)
{
    map_free_with_values(&accounts->by_pid);
}

struct account *accounts_find(struct accounts *accounts, int32_t pid, int32_t parent_pid)
{
    struct account *account = map_find_or_add(&accounts->by_pid, (uint32_t)pid, sizeof *account);
    account->pid = pid;
    if (!account->knows_parent && parent_pid > 0)
        account->parent_pid = parent_pid;
    if (!accounts->first_pid)
        accounts->first_pid = pid;
    return account;
}

static void charge(struct balance *balance, struct cpu_time charged)
{
    cpu_time_add(&balance->due, cpu_time_minus(charged, balance->charged));
    balance->charged = charged;
}

static void read_own_time(struct account *account)
{
    uint64_t total;
    struct tick_counts ticks;
    /* A time that has fallen is that of another process with the same number. */
    account->is_gone =
        !cpu_time_of_process(account->pid, &total) || (int64_t)total < account->own.charged.total;
    account->has_run = !account->is_gone && (int64_t)total > account->own.charged.total;
    if (!account->has_run || !cpu_ticks_of_process(account->pid, &ticks))
        return;
    double all = (double)(ticks.all - account->first_ticks.all);
    double share = all > 0 ? ((double)ticks.system - (double)account->first_ticks.system) / all : 0;
    double since_start = (double)((int64_t)total - account->first_own.total);
    charge(&account->own, (struct cpu_time){(int64_t)total, account->first_own.system +
                                                                (int64_t)(since_start * share)});
}

static void read_children_time(const struct accounts *accounts, struct account *account)
{
    struct thread_stat stat;
    if (!thread_read_stat((struct task_id){account->pid, account->pid}, &stat) ||
        !stat.thread_count)
        return;
    account->parent_pid = stat.parent_pid;
    account->knows_parent = true;
    account->thread_count = stat.thread_count;
    if (accounts->ignores_children)
        return;
    /* The shortest child has page faults, where its time is lost in the rounding. */
    if (stat.children_faults != account->children_faults)
        account->reaped_at = accounts->readings;
    account->children_faults = stat.children_faults;
    charge(&account->children,
           (struct cpu_time){(int64_t)(stat.children_user_time + stat.children_system_time),
                             (int64_t)stat.children_system_time});
}

/* The nearest ancestor that is still there, whose figures now include the process. Or NULL. */
static struct account *heir_of(const struct accounts *accounts, const struct account *account)
{
    for (int i = 0; i < GENERATIONS_MAX; i++) {
        struct account *parent = map_pointer(&accounts->by_pid, (uint32_t)account->parent_pid);
        /* A parent can be too short to be noticed. Then the first process is the best guess. */
        if (!parent && !account->knows_parent && account->parent_pid != 1)
            parent = map_pointer(&accounts->by_pid, (uint32_t)accounts->first_pid);
        if (!parent || !parent->is_gone)
            return parent;
        account = parent;
    }
    return NULL;
}

static void merge(struct balance *sum, const struct balance *part)
{
    cpu_time_add(&sum->charged, part->charged);
    cpu_time_add(&sum->due, part->due);
    sum->variance += part->variance;
    sum->held += part->held;
}

/*
 * The children's time includes all that the gone ones were charged, which is not due again. But the
 * kernel keeps no record of a child that nobody waits for. Its samples are then taken as they are.
 */
static void inherit(const struct accounts *accounts, struct account *heir)
{
    struct balance *children = &heir->children;
    struct balance *bequest = &heir->bequest;
    struct cpu_time counted = cpu_time_minus(bequest->charged, bequest->due);
    if (!counted.total)
        return;
    bool has_reaped =
        heir->reaped_at && (heir->is_final || accounts->readings - heir->reaped_at <= 2);
    double slack = CHILDREN_SLACK + 3 * sqrt(children->variance + bequest->variance) +
                   (double)bequest->held / 4;
    if (has_reaped) {
        int64_t due_before = children->due_at[0] < 0 ? children->due_at[0] : 0;
        children->due = cpu_time_minus(children->due, counted);
        children->variance += bequest->variance;
        children->held += bequest->held;
        if ((double)(due_before - children->due.total) > slack)
            children->due = (struct cpu_time){due_before, 0};
    } else if (bequest->due.total > 0) {
        cpu_time_add(&children->due, bequest->due);
    }
    *bequest = (struct balance){0};
}

static void close_gone_accounts(struct accounts *accounts)
{
    AUTO_FREE VECTOR(struct account *) gone = {0};
    accounts_for_each (account, accounts)
        if (account->is_gone)
            vector_push(&gone, account);
    vector_for_each (account, &gone) {
        struct account *heir = heir_of(accounts, *account);
        if (heir) {
            merge(&heir->bequest, &(*account)->own);
            merge(&heir->bequest, &(*account)->children);
        } else {
            accounts->on_orphan(accounts, *account);
        }
    }
    vector_for_each (account, &gone) {
        map_remove(&accounts->by_pid, (uint32_t)(*account)->pid);
        free(*account);
    }
}

static void note_due(struct balance *balance)
{
    balance->due_at[1] = balance->due_at[0];
    balance->due_at[0] = balance->due.total;
}

static void settle(struct accounts *accounts)
{
    close_gone_accounts(accounts);
    accounts_for_each (account, accounts) {
        inherit(accounts, account);
        note_due(&account->own);
        note_due(&account->children);
    }
}

/* In two passes, so that a child that is found gone is already in its parent's figures. */
void accounts_read(struct accounts *accounts)
{
    accounts->readings++;
    accounts_for_each (account, accounts)
        if (!account->is_final)
            read_own_time(account);
    accounts_for_each (account, accounts) {
        struct account *heir = account->is_gone ? heir_of(accounts, account) : NULL;
        if (heir)
            heir->has_run = true;
    }
    accounts_for_each (account, accounts)
        if (account->has_run && !account->is_final)
            read_children_time(accounts, account);
    settle(accounts);
}

void accounts_conclude(struct accounts *accounts)
{
    accounts_for_each (account, accounts)
        if (!account->own.charged.total)
            read_own_time(account);
    settle(accounts);
}

static void clear(struct balance *balance)
{
    *balance = (struct balance){.charged = balance->charged};
}

void accounts_start_from_now(struct accounts *accounts)
{
    accounts_read(accounts);
    accounts_for_each (account, accounts) {
        clear(&account->own);
        clear(&account->children);
        account->first_own = account->own.charged;
        cpu_ticks_of_process(account->pid, &account->first_ticks);
    }
}

void account_finalize(struct account *account, struct cpu_time with_children)
{
    if (account->reaped_at)
        charge(&account->children, cpu_time_minus(with_children, account->own.charged));
    account->is_final = true;
}
