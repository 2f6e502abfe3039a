/* What the files of the resolver share. */
#pragma once

#include "resolve/images.h"
#include "resolve/resolver.h"
#include "resolve/stack_builder.h"

struct resolver {
    struct profile *profile;
    struct sink *sink;
    struct resolver_options options;
    VECTOR(struct process_listener *) listeners;
    struct tasks tasks;
    struct images images;
    struct interpreters interpreters;
    struct jit_table generated;
    struct symbolizer *symbolizer;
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
