/*
 * Lets a file be read on while the symbolizer's thread names its frames. Events wait here, and each
 * goes on after exactly the answers that were asked for before it. When that happens depends only
 * on the input, so the outputs are the same in each run.
 */
#pragma once

#include "profile/held_events.h"
#include "resolve/symbolizer.h"

/* Set the first two, which are borrowed, and zero the rest. */
struct naming_queue {
    struct symbolizer *symbolizer;
    struct sink *next;

    struct held_events held;
    VECTOR(uint32_t) open_counts; /* of the symbolizer, as each event came */
    struct sink releaser;
    size_t released, answered;
};

void naming_queue_free(struct naming_queue *queue);

bool naming_queue_add(struct naming_queue *queue, const struct event *event, struct error *error);
/* Waits for all answers, and passes on all events. */
bool naming_queue_flush(struct naming_queue *queue, struct error *error);
