/*
 * Holds records and gives them back by time, equal times in the order they came.
 *
 * perf writes one CPU's buffer after another, so the records come in long runs that are already
 * sorted, and only the runs have to be merged. A zeroed ordering is empty.
 */
#pragma once

#include "formats/perf_data/spill.h"
#include "perf/record.h"

struct recorded_event;

struct held_record {
    struct held_record *next; /* in its run */
    struct record_block *block;
    uint64_t time, sequence;
    /* These three are the owner's. */
    struct recorded_event *event;
    uint64_t chain_key;
    struct spill_ticket ticket;

    struct perf_record record; /* over `bytes` */
    uint8_t bytes[];
};

struct ordering {
    VECTOR(struct held_record *) runs; /* a heap of their first records */
    struct held_record *newest;        /* NULL once it is dropped */
    struct record_block *block;        /* that new records go into, or NULL */
    uint64_t sequence;
    size_t size; /* of the memory in use */
};

void ordering_free(struct ordering *ordering);

/* Copies the record. The copy holds until it is dropped. */
struct held_record *ordering_add(struct ordering *ordering, const struct perf_record *record,
                                 uint64_t time);
void ordering_drop_oldest(struct ordering *ordering);

/* NULL if there is none. */
static inline struct held_record *ordering_oldest(const struct ordering *ordering)
{
    return ordering->runs.count ? ordering->runs.items[0] : NULL;
}
