/*
 * Samples threads from outside, in rounds, with no help from the kernel's samplers.
 *
 * A blocked thread is read where it lies, once, and costs almost nothing until it runs again. A
 * running one is either stopped with ptrace, or left to another sampler.
 */
#pragma once

#include "sources/sampler.h"

struct observer;

enum stopping {
    STOPS_NO_THREAD,
    STOPS_HARMLESSLY,
    STOPS_ANY_THREAD,
};

/* One that stops running threads also follows the target's processes, unless it is a backup. */
struct observer *observer_new(const struct source_request *request,
                              const struct chosen_event *event, struct resolver *resolver,
                              enum stopping stopping);
void observer_free(struct observer *observer);

/* For a backup: see struct source_kind. */
void observer_add_task(struct observer *observer, struct task_id task);
void observer_remove_process(struct observer *observer, int32_t pid);

/* Makes a round if one is due. Gives the time until the next. */
uint64_t observer_drain(struct observer *observer, uint64_t time);
/* After a renewal of the profile. Each blocked thread is then read again. */
void observer_forget_stacks(struct observer *observer);
void observer_stop(struct observer *observer);
