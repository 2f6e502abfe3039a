/* One look at every thread of a process. */
#pragma once

#include "process/thread_files.h"
#include "profile/wait.h"
#include "resolve/resolver.h"
#include "runtimes/python/remote/locals.h"

struct dumped_thread {
    int32_t tid;
    const char *name; /* the profile's */
    struct thread_stat stat;
    enum wait wait;
    uint64_t lock;      /* the address of the futex, or 0 */
    int32_t lock_owner; /* the thread that holds the mutex it waits for, or 0 */
    stack_id stack;     /* without a frame for the wait */
    int error;          /* an errno, if there is no stack */
    stack_locals locals;
};

struct thread_dump {
    int32_t pid;
    char *command;
    VECTOR(struct dumped_thread) threads; /* by their ids */
};

/* The resolver must expect interpreters' frames. Start from a zeroed dump. */
bool thread_dump_take(int32_t pid, struct resolver *resolver, struct profile *profile,
                      bool with_locals, struct thread_dump *dump, struct error *error);
void thread_dump_free(struct thread_dump *dump);
