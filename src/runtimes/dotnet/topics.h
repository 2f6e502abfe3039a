/* What a .NET runtime can be asked to tell, and the ids of the events by which it does. */
#pragma once

enum topic {
    TOPIC_PAUSES = 1, /* of the whole program, by the collector */
    TOPIC_CONTENTION = 2,
    TOPIC_EXCEPTIONS = 4,
    TOPIC_ALLOCATIONS = 8,
    TOPICS_ALL = 15,
};

/* Of the provider NETTRACE_RUNTIME. */
enum runtime_event {
    COLLECTION_BEGUN = 1,
    RESTART_BEGUN = 7,
    SUSPENSION_DONE = 8,
    SUSPENSION_BEGUN = 9,
    ALLOCATION_TICK = 10, /* after each 100 KB */
    COLLECTION_TRIGGERED = 35,
    EXCEPTION_THROWN = 80,
    CONTENTION_BEGUN = 81,
    CONTENTION_ENDED = 91,
    ALLOCATION_SAMPLED = 303, /* at random, from .NET 10 on */
};

static const struct topic_event {
    enum runtime_event id;
    enum topic topic;
} topic_events[] = {
    {COLLECTION_TRIGGERED, TOPIC_PAUSES},    {SUSPENSION_BEGUN, TOPIC_PAUSES},
    {SUSPENSION_DONE, TOPIC_PAUSES},         {COLLECTION_BEGUN, TOPIC_PAUSES},
    {RESTART_BEGUN, TOPIC_PAUSES},           {CONTENTION_BEGUN, TOPIC_CONTENTION},
    {CONTENTION_ENDED, TOPIC_CONTENTION},    {EXCEPTION_THROWN, TOPIC_EXCEPTIONS},
    {ALLOCATION_SAMPLED, TOPIC_ALLOCATIONS}, {ALLOCATION_TICK, TOPIC_ALLOCATIONS},
};
