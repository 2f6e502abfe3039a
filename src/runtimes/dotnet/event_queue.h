/* Puts the events of a session, which come thread by thread, into time order. */
#pragma once

#include "runtimes/dotnet/nettrace.h"

/* A zeroed one is empty. */
struct event_queue {
    VECTOR(struct queued_event *) heap;
    struct queued_event *taken;
    uint64_t serial;
    size_t size; /* in bytes */
};

void event_queue_free(struct event_queue *queue);

/* Copies the event. */
void event_queue_add(struct event_queue *queue, const struct nettrace_event *event);
/*
 * Takes the oldest, if it is from before `time` or the queue is overfull. NULL if there is none. It
 * holds until the next call.
 */
const struct nettrace_event *event_queue_next(struct event_queue *queue, uint64_t time);
