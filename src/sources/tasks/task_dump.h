/* One look at every asyncio task or greenlet of a process. */
#pragma once

#include "profile/wait.h"
#include "runtimes/python/remote/locals.h"

struct dumped_task {
    uint64_t address;
    uint64_t parent; /* the address of the task that awaits it, or 0 */
    uint32_t depth;
    bool is_greenlet, has_children;
    char *name;
    int32_t tid;
    enum wait wait;
    stack_id stack; /* of its own frames alone */
    stack_locals locals;
};

/* Each is followed by those that it awaits. Siblings with the same stack are neighbours. */
typedef VECTOR(struct dumped_task) task_dump;

/* It notes in the profile if some would not stand still. */
task_dump task_dump_take(int32_t pid, struct known_interpreter interpreter, struct profile *profile,
                         bool with_locals);
void task_dump_free(task_dump *dump);
