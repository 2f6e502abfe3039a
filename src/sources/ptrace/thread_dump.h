/* One look at every thread of a process. */
#pragma once

#include "resolve/resolver.h"
#include "sources/target/thread_files.h"

struct surveyed_thread {
    int32_t tid;
    struct thread_stat stat;
    enum wait wait;
    uint64_t lock;      /* the address of the futex, or 0 */
    int32_t lock_owner; /* the thread that holds the mutex it waits for, or 0 */
    stack_id stack;     /* without a frame for the wait */
    int error;          /* an errno, if there is no stack */
};

struct thread_survey {
    int32_t pid;
    char *command;
    VECTOR(struct surveyed_thread) threads; /* by their ids */
};

/* The resolver's options must be those of watch_resolver_options(). Start from a zeroed survey. */
bool survey_process(int32_t pid, struct resolver *resolver, struct profile *profile,
                    struct thread_survey *survey, struct error *error);
void thread_survey_free(struct thread_survey *survey);
