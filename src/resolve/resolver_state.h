/* What the files of the resolver share. */
#pragma once

#include "resolve/hot_code.h"
#include "resolve/images.h"
#include "resolve/kernel_frames.h"
#include "resolve/offline/naming_queue.h"
#include "resolve/resolver.h"
#include "runtimes/jit/table.h"

struct stack_builder {
    struct resolver *resolver;
    struct unwinder unwinder;
    struct code_finder finder;
    bool has_unchecked_chains;
    /* The stack before, root first. Most of the next one is usually the same. */
    VECTOR(stack_id) previous;

    /* Of the latest stack. */
    const struct live_process *process;
    const struct capture *capture;
    struct jit_process *jit;     /* or NULL */
    const struct region *region; /* the latest that was found, or NULL */
    bool lacks_mapping;          /* it broke, and has met an address outside all mappings */
    bool owes_gil_flag;          /* to its first interpreted frame */
    stack_id holding_stack;      /* itself, if its thread holds the GIL; or 0 */
    placed_frames interpreted;
    frame_list frames;                        /* leaf first */
    size_t counted_frames;                    /* those that count against the limit */
    const struct native_frame *replaced_leaf; /* by that of a precise sample; or NULL */
};

struct resolver {
    struct profile *profile;
    struct sink *sink;
    struct resolver_options options;
    VECTOR(struct process_listener *) listeners;
    struct tasks tasks;
    struct images images;
    void *interpreter_states[RUNTIMES_MAX]; /* by position in the table; made on first use */
    uint64_t code_generation;               /* as in struct known_interpreter */
    label_set_id gil_held;                  /* 0 until it is needed */
    struct kernel_frames kernel;
    struct jit_table generated;
    struct symbolizer *symbolizer;
    struct naming_queue naming; /* for a recorded machine */
    struct hot_code hot_code;
    struct stack_builder builder;
    struct root *own_root;
    uint64_t latest_time, latest_sweep, next_task_check;
    size_t records_until_sweep;
    bool failed;
    struct error error;
};

static inline bool may_ask_procfs(const struct resolver *resolver)
{
    return !resolver->options.recorded;
}

void resolver_emit(struct resolver *resolver, const struct moment *moment, thread_id thread,
                   struct event event);
/* These add a task that is not known yet. */
struct live_process *resolver_process(struct resolver *resolver, int32_t pid, uint64_t time);
struct live_thread *resolver_thread(const struct resolver *resolver, struct live_process *process,
                                    int32_t tid);
void resolver_end_vanished_threads(struct resolver *resolver, struct live_process *process,
                                   uint64_t time);
/* Tells the listeners that a process has begun, or has another interpreter. */
void resolver_announce(const struct resolver *resolver, const struct live_process *process);

/* Tell it of each region whose image holds an interpreter. */
void interpreters_notice(struct resolver *resolver, struct live_process *process,
                         const struct region *region);
/* Settles on the interpreter whose loop is outermost in the latest stack, if there is one. */
void interpreters_confirm(const struct resolver *resolver, struct live_process *process);
/* Finds the interpreted frames of the latest stack, whose process has an interpreter. */
void interpreters_interleave(struct resolver *resolver, bool reaches_root);
/* Drops old records, if there are many, and then has the walkers send all of them again. */
void interpreters_expire(struct resolver *resolver);
/* That of a live process, whose objects can be read even if no sampler walks its frames. */
struct known_interpreter interpreters_readable(const struct resolver *resolver,
                                               const struct live_process *process);
/* The labels of a sample with this stack, in a process that has an interpreter. */
label_set_id interpreters_label(struct resolver *resolver, stack_id stack);

/* Gives a thread the name that its interpreter has for it, if there is one by now. */
void thread_names_update(const struct resolver *resolver, struct live_process *process,
                         struct live_thread *thread, uint64_t time);
