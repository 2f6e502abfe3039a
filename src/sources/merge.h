/* Merges queues of records, each in time order, without copying them. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct record_queue {
    /* The time of the next record. False if there is none yet. */
    bool (*peek)(struct record_queue *queue, uint64_t *time);
    /* Handles the record that was last peeked at. */
    void (*consume)(struct record_queue *queue);
};

struct merge_head {
    uint64_t time;
    struct record_queue *queue;
};

/* A zeroed one has no queues. It borrows them. */
struct merge {
    VECTOR(struct record_queue *) queues;
    VECTOR(struct merge_head) heap;
};

void merge_free(struct merge *merge);
/* Does nothing if the queue is not in it. Not during a drain. */
void merge_remove(struct merge *merge, const struct record_queue *queue);

/*
 * Consumes, oldest first, the records up to `horizon`, which is the time just before the call.
 * Whatever caused a record that old was written before it, and so is in its queue by now.
 */
void merge_drain(struct merge *merge, uint64_t horizon);
