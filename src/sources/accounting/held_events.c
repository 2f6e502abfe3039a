#include "sources/accounting/held_events.h"

void held_events_free(struct held_events *held)
{
    vector_free(&held->events);
    arena_free(&held->payloads);
}

/* Only a file's samples have extras, so the payload is all that an event borrows. */
void held_events_add(struct held_events *held, const struct event *event)
{
    vector_push(&held->events, *event);
    struct sample *sample = &vector_last(&held->events)->sample;
    if (event->kind == EVENT_SAMPLE && sample->payload_size)
        sample->payload = arena_copy(&held->payloads, sample->payload, sample->payload_size);
}

bool held_events_release(struct held_events *held, struct sink *sink, struct error *error)
{
    bool accepted = true;
    vector_for_each (event, &held->events)
        accepted = accepted && sink->accept(sink, event, error);
    held->events.count = 0;
    arena_free(&held->payloads);
    return accepted;
}
