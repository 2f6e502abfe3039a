/*
 * Sorts the events of a late source in among the others (resolve/late_events.h). While no source
 * owes any, events pass straight through.
 */
#pragma once

#include "profile/held_events.h"

struct time_order {
    struct sink sink, *next;
    bool is_holding;
    struct held_events held;
    uint64_t latest_time; /* that has been passed on */
};

/* Puts itself at the head of a chain of sinks. Do not move it. */
void time_order_init(struct time_order *order, struct sink **chain);
void time_order_free(struct time_order *order);

/*
 * Passes on the events from before `owed_since`, and holds all others from now on. With 0, it holds
 * none. An event that comes too late even so is moved up to the time of the one before.
 */
bool time_order_release(struct time_order *order, uint64_t owed_since, struct error *error);
