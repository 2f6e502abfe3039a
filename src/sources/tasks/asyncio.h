/* Finds the event loops and the tasks of asyncio in another process, and reads a task. */
#pragma once

#include "runtimes/python/remote/containers.h"
#include "sources/tasks/task.h"

struct running_loop {
    uint64_t loop, thread_state;
};

/* A zeroed one has not been found. */
struct asyncio {
    uint64_t registry;                                    /* the set of weak references to tasks */
    VECTOR(struct python_set_entry) entries, new_entries; /* its table, when last read */

    /* Offsets in the futures and tasks of the C module. The others are pure Python. */
    uint64_t future_state, task_waiter;
    /* From 3.14 the C module's tasks are on a list in the state of the thread that made them. */
    uint64_t thread_list;

    address_list thread_states;
    VECTOR(struct running_loop) loops;
    int32_t inner_pid;
    struct map rules; /* for awaiters.h, by code object */
};

void asyncio_free(struct asyncio *asyncio);
/* False until it has been imported. */
bool asyncio_find(struct asyncio *asyncio, struct task_reader *reader);
/* Looks at every thread. True if the running loops have changed. */
bool asyncio_find_loops(struct asyncio *asyncio, struct python_objects *objects);
/* The state of the thread that runs a loop, or 0. */
uint64_t asyncio_thread_of(const struct asyncio *asyncio, uint64_t loop);

struct task_listener {
    /* The set has gained an entry for a task, or with a `change` of -1 lost one. */
    void (*listed)(void *context, uint64_t task, int change);
    /* A task is on a list, where the newest comes first. True if those after it are known. */
    bool (*met)(void *context, uint64_t task);
    void *context;
};

/* Without `all_threads`, it leaves out the lists of threads that run no loop. */
void asyncio_list_tasks(struct asyncio *asyncio, struct python_objects *objects, bool all_threads,
                        const struct task_listener *listener);
/* Fills in an empty reading. */
void asyncio_read_task(struct asyncio *asyncio, struct task_reader *reader, struct task *task);
