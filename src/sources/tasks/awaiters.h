/*
 * Which task awaits which.
 *
 * A task that is done calls back. The callbacks of gather(), wait() and the like then complete a
 * future, or tell a queue or a task group. Those objects, and the task itself, are its goals.
 * Another task awaits it if it is suspended on one of them.
 */
#pragma once

#include "sources/tasks/asyncio.h"

/* Whether it is of the C module, as a task or a subclass can be too. */
static inline bool future_is_native(struct python_objects *objects, uint64_t future)
{
    enum python_kind kind = python_kind_of(objects, future);
    return kind == KIND_FUTURE || kind == KIND_TASK;
}

/* The first two witnesses that it adds are of the task's callbacks. */
void awaiters_find_goals(struct asyncio *asyncio, struct python_objects *objects,
                         struct task *task);
/* For a task whose frames have been read, and that waits for the future `waiter`. */
void awaiters_find_awaited(struct asyncio *asyncio, struct python_objects *objects,
                           struct task *task, uint64_t waiter);
