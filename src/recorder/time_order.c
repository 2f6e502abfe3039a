#include "recorder/time_order.h"

struct place {
    uint64_t time, position;
};

static bool pass_on(struct time_order *order, struct event event, struct error *error)
{
    event.time = order->latest_time = max_u64(order->latest_time, event.time);
    return order->next->accept(order->next, &event, error);
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct time_order *order = CONTAINER_OF(sink, struct time_order, sink);
    if (!order->is_holding)
        return pass_on(order, *event, error);
    held_events_add(&order->held, event);
    return true;
}

void time_order_init(struct time_order *order, struct sink **chain)
{
    *order = (struct time_order){.sink = {accept_event}, .next = *chain};
    *chain = &order->sink;
}

void time_order_free(struct time_order *order)
{
    held_events_free(&order->held);
}

static int compare_places(const void *a, const void *b)
{
    const struct place *first = a;
    const struct place *second = b;
    return compare_u64(first->time, second->time) ?: compare_u64(first->position, second->position);
}

bool time_order_release(struct time_order *order, uint64_t owed_since, struct error *error)
{
    order->is_holding = owed_since;
    CLEANUP(held_events_free) struct held_events held = order->held;
    order->held = (struct held_events){0};
    VECTOR(struct place) places = {0};
    for (size_t i = 0; i < held.events.count; i++)
        vector_push(&places, (struct place){held.events.items[i].time, i});
    vector_sort(&places, compare_places);
    bool accepted = true;
    vector_for_each (place, &places) {
        const struct event *event = &held.events.items[place->position];
        if (owed_since && event->time >= owed_since)
            held_events_add(&order->held, event);
        else
            accepted = accepted && pass_on(order, *event, error);
    }
    vector_free(&places);
    return accepted;
}
