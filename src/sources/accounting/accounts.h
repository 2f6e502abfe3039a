/*
 * What the kernel has charged to each process of a target, set against what its samples stand for.
 *
 * A process has two balances: one for its own threads, and one for the children that it has waited
 * for. When a child is gone, its account is closed into that second balance. So a process that
 * came and went between two readings is still counted, through its parent.
 */
#pragma once

#include "base/map.h"
#include "process/cpu_time.h"
#include "profile/profile.h"

struct balance {
    struct cpu_time charged; /* at the latest reading, since the process began */
    struct cpu_time due;     /* charged and not yet in the profile; negative if samples are ahead */
    int64_t due_at[2];       /* its total after the latest reading, and after the one before */
    double variance;         /* of the samples' sum */
    uint64_t held;           /* the weight of the samples that may still be scaled */
};

struct account {
    int32_t pid, parent_pid;
    struct balance own, children;
    enum gap reason; /* why its samples fall short, if that is known */
    bool starts_threads;
    double scale; /* for its samples that are held */

    struct tick_counts first_ticks; /* when the recording began */
    struct cpu_time first_own;
    uint64_t children_faults, thread_count;
    uint64_t reaped_at;     /* the latest reading that found it had waited for a child, or 0 */
    bool knows_parent;      /* it is the one that will wait for it, and not just its creator */
    bool has_run;           /* since the reading before */
    bool is_gone, is_final; /* the second has exact figures, and is no longer read */
    struct balance bequest; /* of the children that this reading has found gone */
};

/* A zeroed one is empty. */
struct accounts {
    struct map by_pid;
    int32_t first_pid;
    uint64_t readings;
    bool ignores_children;
    /* Gets each account that is about to be closed without a parent to take it over. */
    void (*on_orphan)(struct accounts *accounts, struct account *account);
};

void accounts_free(struct accounts *accounts);

/* Opens it if need be, as that of a process that began during the recording. */
struct account *accounts_find(struct accounts *accounts, int32_t pid, int32_t parent_pid);
/* Reads the kernel's figures, and closes the accounts of the processes that are gone. */
void accounts_read(struct accounts *accounts);
/* The same, for processes that were there before the recording: nothing is due so far. */
void accounts_start_from_now(struct accounts *accounts);
/* After the last samples, which come after the last reading: closes what only they have opened. */
void accounts_conclude(struct accounts *accounts);
/* Takes what wait4() has given for a process that accounts_read() has seen as a zombie. */
void account_finalize(struct account *account, struct cpu_time with_children);

#define accounts_for_each(account, accounts)                                                       \
    map_for_each (entry_, &(accounts)->by_pid)                                                     \
        for (struct account *account = entry_->value.pointer; account; account = NULL)
