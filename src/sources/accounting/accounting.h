/*
 * Makes the total of a recording the CPU time that the kernel charged to the target.
 *
 * It stands between the resolver and the outputs, under every sampler. Time that no sample placed
 * is added under "[unsampled: REASON]". Where samples stand for more than was charged, as when a
 * virtual CPU was paused under them, they are scaled down. For that, events are held back until
 * the next release.
 */
#pragma once

#include "process/cpu_time.h"
#include "resolve/resolver.h"
#include "sources/events/events.h"
#include "sources/target/target.h"

struct accounting;

/*
 * Puts itself at the head of a chain of sinks. NULL where there is nothing to compare with: without
 * a clock among the events, or for a cgroup or the machine. The other functions then do nothing.
 */
struct accounting *accounting_new(const struct target *target, const event_list *events,
                                  struct profile *profile, struct sink **chain);
void accounting_free(struct accounting *self);

/* Borrows the resolver. A command counts from its fork. */
void accounting_begin(struct accounting *self, struct resolver *resolver);
/* After a drain: reads the kernel's figures if it is time, and books what is clearly missing. */
void accounting_update(struct accounting *self, uint64_t now);
/* Whether it holds so many events that they should be released early. */
bool accounting_is_full(const struct accounting *self);
/* Passes on the events that are held. With `is_last`, all that is still due goes with them. */
bool accounting_release(struct accounting *self, bool is_last, struct error *error);
/* The command is a zombie, and is about to be waited for. */
void accounting_read_now(struct accounting *self);
/* It has been, and this is what wait4() gave. */
void accounting_finalize(struct accounting *self, int32_t pid, struct cpu_time with_children);

/* What one balance of a process has open: charged by the kernel, and not passed on. */
struct open_balance {
    int32_t pid, parent_pid;
    bool is_of_children;
    struct cpu_time due; /* negative if samples are ahead */
    struct cpu_time charged;
    uint64_t reaped_at; /* it changes when the process has waited for a child */
    /* The row and the stacks that it would be booked under, in user mode and in the kernel. */
    thread_id thread;
    stack_id user_stack, system_stack;
};

struct open_balances {
    type_id type;
    VECTOR(struct open_balance) all;
};

/* Reads the kernel's figures, unless that has been done since `time`. */
void accounting_read_since(struct accounting *self, uint64_t time);
/*
 * After a release. The events between two such moments, and the change in what is open, add up to
 * what was charged between them. The caller frees `all`.
 */
struct open_balances accounting_open_balances(struct accounting *self);

/* For samplers. */

/* Any other target counts from this call, which comes as sampling starts. */
void accounting_restart(struct accounting *self);
/* Takes the last reading, as sampling stops. */
void accounting_end(struct accounting *self);
/* Why samples of this process fall short from now on, or GAP_NONE. It need not be known yet. */
void accounting_explain(struct accounting *self, int32_t pid, enum gap reason);
/* The same for every process that has no reason of its own. */
void accounting_explain_all(struct accounting *self, enum gap reason);
/* The sampler meets system time seldom or never. */
void accounting_explain_system_time(struct accounting *self);
/* Samples were throttled of late. Losses are noticed without this. */
void accounting_explain_overload(struct accounting *self);
/* Books under `reason` the part of `charged` that the process's samples do not cover. */
void accounting_book(struct accounting *self, const struct moment *moment, struct cpu_time charged,
                     enum gap reason);
/* Appends the processes that are still there, and that are not the target's own first ones. */
void accounting_list_descendants(const struct accounting *self, struct id_list *pids);
