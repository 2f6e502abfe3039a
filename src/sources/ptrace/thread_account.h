/*
 * Turns polls of one thread into samples.
 *
 * The kernel counts exactly how long a thread has run and waited for a CPU, and the rest of its
 * time it was blocked. Polls only tell where. Each stands for the time since the one before, which
 * is fair to short phases. But on a busy machine we tend to get a CPU when the target gives it up,
 * so the weights are kept from straying far from the kernel's counts. Time on a CPU that polls have
 * missed is not made up for later: it is left to sources/accounting, which shows it as unsampled.
 */
#pragma once

#include "resolve/resolver.h"
#include "sources/target/thread_files.h"

/* What the accounts of one recording share. */
struct thread_account_terms {
    struct profile *profile;
    type_id type;
    uint64_t period;
    bool counts_running, counts_waiting;
};

struct thread_account {
    const struct thread_account_terms *terms;
    /* What the kernel has counted, less what has been emitted. */
    int64_t running, blocked, runnable;
    int64_t system;   /* the part of `running` that is in the kernel, as far as its ticks tell */
    bool has_faulted; /* at the latest poll */

    /* Where it was last seen blocked, and for how long that is known but not yet emitted. */
    stack_id blocked_stack;
    enum wait wait;
    uint64_t pending;
};

/* It has stayed where it was last seen blocked. */
void thread_account_stay(struct thread_account *account, uint64_t elapsed);
/* Emits the accumulated blocked time as a sample. Batching keeps idle threads cheap. */
void thread_account_flush(struct thread_account *account, struct resolver *resolver,
                          struct moment moment);
/* It has run. `gained` is what its times have grown by since the poll before. */
void thread_account_advance(struct thread_account *account, uint64_t elapsed,
                            const struct thread_times *gained);
void thread_account_note_system_time(struct thread_account *account,
                                     const struct thread_stat *before,
                                     const struct thread_stat *now);

/* After thread_account_advance(), what the poll has found. */
void thread_account_blocked(struct thread_account *account, struct resolver *resolver,
                            struct moment moment, uint64_t elapsed, stack_id stack, enum wait wait);
/* Emits the time that it has waited for a CPU, if that has come to a period. */
void thread_account_runnable(struct thread_account *account, struct resolver *resolver,
                             struct moment moment, stack_id stack);
/* `share` is the time that the poll stands for. */
void thread_account_running(struct thread_account *account, struct resolver *resolver,
                            struct moment moment, uint64_t share, stack_id stack,
                            bool in_system_call);
/* Time on a CPU that is known to belong to a stack. */
void thread_account_charge(struct thread_account *account, struct resolver *resolver,
                           struct moment moment, uint64_t time, stack_id stack);
/* Emits what is left, at the end of a thread, a program or the recording. */
void thread_account_close(struct thread_account *account, struct resolver *resolver,
                          struct moment moment);
