/*
 * The processes and threads that are polled from outside.
 *
 * Nothing reports their changes, so threads, execs and mappings are found by polling. Beside
 * another sampler, that one tells the resolver which processes there are.
 */
#pragma once

#include "base/map.h"
#include "sources/ptrace/stack/python_owners.h"
#include "sources/ptrace/stop/stop_backoff.h"
#include "sources/ptrace/stop/stopper.h"
#include "sources/target/new_mappings.h"

/* See thread_account.h. */
struct thread_account {
    /* What the kernel has counted, less what has been emitted. */
    int64_t running, blocked, runnable;
    int64_t system;   /* the part of `running` that is in the kernel, as far as its ticks tell */
    bool has_faulted; /* at the latest poll */
    uint64_t queued;  /* its present wait for a CPU, which the kernel counts only once it is over */

    /* Where it was last seen blocked, and for how long that is known but not yet emitted. */
    stack_id blocked_stack;
    enum wait wait;
    uint64_t pending;
};

struct tracked_thread {
    struct tracker *tracker;
    struct tracked_process *process;
    struct subject subject;
    int schedstat;             /* kept open, or -1 */
    struct thread_times times; /* at the latest poll */
    struct thread_stat stat;   /* at the latest poll that found it had run */
    uint64_t polled_at, ran_at;
    uint64_t broken_after_runs; /* if the stack of its wait was last found broken; else 0 */
    uint64_t recent_time;       /* on a CPU; it fades */
    bool is_busy;               /* that is enough for each round to ask for a stop */
    bool is_settled;            /* it was seen blocked, and has not run since */
    bool is_active;             /* it is in its process's list of those */
    bool is_stopping;           /* a stop is under way */
    bool has_ended;
    struct thread_account account;
    struct stop_backoff backoff;
};

struct tracked_process {
    int32_t pid;
    uint64_t program;                       /* as in struct thread_stat */
    struct map threads;                     /* by tid */
    VECTOR(struct tracked_thread *) active; /* those that have run of late */
    struct id_list only_threads;            /* if it has any, the others are left alone */
    bool is_new;                            /* it was started during the recording */
    bool has_ended;

    /* The CPU time of the process tells, in one call, whether any other thread has run. */
    uint64_t explained_time, unexplained_time;
    uint64_t quiet_until; /* none had, up to then */
    uint64_t next_check;
    bool was_scanned;

    struct new_mappings mappings;
    uint64_t mappings_read_at, mappings_cost;
    struct python_owners python_owners;
};

struct tracker {
    struct resolver *resolver;
    struct profile *profile;
    bool looks_once;      /* so no later look makes up for mappings that were too costly to read */
    bool is_alone;        /* no other sampler tells the resolver of forks, execs and exits */
    struct map processes; /* by pid */
    struct snapshot *snapshot;
    struct stopper *stopper; /* NULL if another sampler takes the threads that run */
    size_t spare_descriptors;
    uint64_t now; /* of the present round */

    /* The rest is for making samples. */
    type_id type;
    uint64_t period;
    bool counts_waiting;
    bool may_cut_calls; /* it also stops 32-bit programs, whose calls cannot be mended */
    uint64_t cut_calls;
    uint64_t busy_stops, distant_stops; /* of busy threads; those of them made from another CPU */
    struct preemption preemption;       /* by which the present round began */
    uint64_t weight;                    /* the time that its stops stand for */
};

/* For one whose `resolver`, `profile` and `is_alone` are set, and the rest zeroed. */
void tracker_init(struct tracker *tracker, bool stops_threads);
void tracker_free(struct tracker *tracker);

/* Without threads yet. NULL if it is gone, or not ours to look into, which is noted. */
struct tracked_process *tracker_add_process(struct tracker *tracker, int32_t pid, bool is_new);
void tracker_remove_process(struct tracker *tracker, struct tracked_process *process);
/* Adds the threads that are not known yet. */
void tracker_find_threads(struct tracker *tracker, struct tracked_process *process);
void tracker_remove_thread(struct tracked_thread *thread);

struct moment tracker_moment(const struct tracked_thread *thread);
/* That of its latest sample on a CPU, or 0. */
stack_id tracker_running_stack(const struct tracked_thread *thread);
