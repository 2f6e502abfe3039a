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

#include "sources/ptrace/tracked_threads.h"

struct stop_place {
    bool is_in_system_call;
    bool is_distant; /* the stop was made from another CPU */
};

/* If it is settled, counts it as having stayed where it was last seen blocked. */
void thread_account_stay(struct tracked_thread *thread, uint64_t until);
/* Emits the accumulated blocked time as a sample. Batching keeps idle threads cheap. */
void thread_account_flush(struct tracked_thread *thread);
/* It has run. `gained` is what its times have grown by since the poll before. */
void thread_account_advance(struct tracked_thread *thread, uint64_t elapsed,
                            const struct thread_times *gained);
void thread_account_note_system_time(struct tracked_thread *thread,
                                     const struct thread_stat *before);

/* After thread_account_advance(), what the poll has found. */
void thread_account_blocked(struct tracked_thread *thread, uint64_t elapsed, stack_id stack,
                            enum wait wait);
/* Emits the time that it has waited for a CPU, if that has come to a period. */
void thread_account_runnable(struct tracked_thread *thread, stack_id stack);
/* `share` is the time that the poll stands for. */
void thread_account_running(struct tracked_thread *thread, uint64_t share, stack_id stack,
                            struct stop_place place);
/* Time on a CPU that is known to belong to a stack. */
void thread_account_charge(struct tracked_thread *thread, uint64_t time, stack_id stack);
/* Emits what is left, at the end of a thread, a program or the recording. */
void thread_account_close(struct tracked_thread *thread);
