/*
 * What a thread waited for. The stack of a waiting sample ends in a frame that names it, such as
 * "[waiting: lock]", so the reason survives in every format that has names.
 */
#pragma once

#include "profile/event.h"

enum wait {
    WAIT_NONE, /* it was running */
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_LOCK,
    WAIT_GIL,
    WAIT_CHILD,
    WAIT_PAGE_FAULT,
    WAIT_STOPPED,
    WAIT_OTHER,
    WAIT_RUN_QUEUE,
    WAIT_COUNT
};

/* For people: "I/O", "run queue"; "running" for WAIT_NONE. */
const char *wait_title(enum wait wait);
/* For options and JSON: "io", "run-queue". */
const char *wait_keyword(enum wait wait);
enum thread_state wait_state(enum wait wait);

/* The wait that a function of this name stands for. WAIT_NONE for any other name. */
enum wait wait_named(const char *name);
/* The stack with the frame for `wait` as its leaf. */
stack_id profile_add_wait(struct profile *profile, stack_id stack, enum wait wait);
/* By the leaf of the stack, or else by the state, which is all that some inputs have. */
enum wait wait_of_sample(const struct profile *profile, stack_id stack, enum thread_state state);
