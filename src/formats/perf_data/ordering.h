/*
 * Holds records and gives them back by time, equal times in the order they came.
 *
 * perf writes one CPU's buffer after another, so the records come in long runs that are already
 * sorted, and only the runs have to be merged. A zeroed ordering is empty.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct recorded_event;

/* Two rounds of small samples are a lot of these, and each new page costs a fault. */
struct held_record {
    uint64_t time;
    uint32_t size;     /* of `bytes` */
    bool has_next : 1; /* in its run, directly after it */

    /* The rest is the owner's. */
    bool is_big_endian : 1, is_spilled : 1;
    uint8_t type;
    uint16_t misc;
    uint64_t origin, chain_key;
    struct recorded_event *event;
    uint8_t bytes[];
};

struct record_run {
    uint64_t time; /* of its first record */
    uint64_t sequence;
    struct held_record *first;
    struct record_block *block; /* that has all of it */
};

struct ordering {
    VECTOR(struct record_run) runs; /* a heap */
    struct held_record *newest;     /* NULL once it is dropped */
    struct record_block *block;     /* that new records go into, or NULL */
    struct record_block *spares;    /* a list of those that are empty again */
    bool is_complete;
    uint64_t sequence;
    size_t size; /* of the blocks in use */
};

void ordering_free(struct ordering *ordering);

/* Adds a record with room for `size` bytes. It holds until it is dropped. */
struct held_record *ordering_add(struct ordering *ordering, uint64_t time, size_t size);
/* No more will be added, so memory goes back as soon as it is free. */
void ordering_complete(struct ordering *ordering);
void ordering_drop_oldest(struct ordering *ordering);

/* NULL if there is none. */
static inline struct held_record *ordering_oldest(const struct ordering *ordering)
{
    return ordering->runs.count ? ordering->runs.items[0].first : NULL;
}
