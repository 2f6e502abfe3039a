/* Events that wait, in their order, until their weights or the names of their frames are settled.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "profile/event.h"

/* A zeroed one is empty. */
struct held_events {
    VECTOR(struct event) events;
    struct arena payloads;
    size_t size; /* in bytes, of both */
};

void held_events_free(struct held_events *held);

void held_events_add(struct held_events *held, const struct event *event);
/* Passes them on, and is then empty, also if the sink has failed. */
bool held_events_release(struct held_events *held, struct sink *sink, struct error *error);
