/*
 * What a thread waited for. The stack of a waiting sample ends in a frame that names it, such as
 * "[waiting: lock]", so the reason survives in every format that has names.
 */
#pragma once

#include "profile/event.h"

struct wait_names {
    const char *title;   /* for people: "I/O", "run queue"; "running" for WAIT_NONE */
    const char *keyword; /* for options and JSON: "io", "run-queue" */
    const char *frame;   /* "[waiting: lock]" */
};

extern const struct wait_names wait_names[WAIT_COUNT];

enum thread_state wait_state(enum wait wait);

/* The stack with the frame for `wait` as its leaf. */
stack_id profile_add_wait(struct profile *profile, stack_id stack, enum wait wait);
/* By the leaf of the stack, or else by the state, which is all that some inputs have. */
enum wait wait_of_sample(const struct profile *profile, stack_id stack, enum thread_state state);

/*
 * Whether it is a sample of elapsed time, which stands for the `weight` nanoseconds that led up to
 * it. A long wait is only a few of these, so a range of time has to cut them.
 */
static inline bool is_stretch_of_time(const struct profile *profile, const struct event *event)
{
    return event->kind == EVENT_SAMPLE && event->time && event->sample.weight &&
           profile->types.items[event->sample.type].attributes & TYPE_WALL_TIME;
}
