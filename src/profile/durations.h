/*
 * A histogram of how long calls took, for each thread and stack.
 *
 * Times that differ by less than 1/64 can share a bucket. A bucket keeps the longest of them, so
 * every percentile is the time of a real call and never too low, and the maximum is exact.
 */
#pragma once

#include "profile/event.h"

struct duration_bucket {
    thread_id thread;
    struct durations durations;
};

/* A zeroed one is empty. */
struct duration_table {
    VECTOR(struct duration_bucket) buckets;
    struct hash_index index;
};

/* Leaves it empty. */
void duration_table_free(struct duration_table *table);
void duration_table_add(struct duration_table *table, thread_id thread, struct durations more);

static inline struct event event_of_bucket(const struct duration_bucket *bucket)
{
    return (struct event){.kind = EVENT_DURATIONS,
                          .thread = bucket->thread,
                          .cpu = CPU_UNKNOWN,
                          .durations = bucket->durations};
}
