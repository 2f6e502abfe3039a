#include "profile/held_events.h"

void held_events_free(struct held_events *held)
{
    vector_free(&held->events);
    arena_free(&held->payloads);
}

void held_events_add(struct held_events *held, const struct event *event)
{
    vector_push(&held->events, *event);
    struct sample *sample = &vector_last(&held->events)->sample;
    held->size += sizeof *event;
    if (event->kind != EVENT_SAMPLE)
        return;
    size_t extras_size = sample->extras.word_count * sizeof(uint64_t);
    if (sample->payload_size)
        sample->payload = arena_copy(&held->payloads, sample->payload, sample->payload_size);
    if (extras_size)
        sample->extras.words = arena_copy(&held->payloads, sample->extras.words, extras_size);
    size_t strays_size = sample->stray_count * sizeof *sample->strays;
    if (strays_size)
        sample->strays = arena_copy(&held->payloads, sample->strays, strays_size);
    held->size += sample->payload_size + extras_size + strays_size;
}

bool held_events_release(struct held_events *held, struct sink *sink, struct error *error)
{
    bool accepted = true;
    vector_for_each (event, &held->events)
        accepted = accepted && sink->accept(sink, event, error);
    held->events.count = held->size = 0;
    arena_free(&held->payloads);
    return accepted;
}
