/*
 * A kernel can put off a sample's user call chain until the thread leaves the kernel. The sample
 * then ends in a cookie, and a later record with that cookie has the chain.
 */
#pragma once

#include "base/map.h"
#include "formats/perf_data/ordering.h"

/* Borrows the records. A zeroed one is empty. */
struct deferred_chains {
    struct map records; /* by key */
};

void deferred_chains_free(struct deferred_chains *chains);

/* Takes the cookie off a sample's chain. Returns the key of the rest, or 0 if there is none. */
uint64_t deferred_chain_detach(struct perf_sample *sample);
/* The words in a record of a deferred chain; failed if it is malformed. */
struct cursor deferred_chain_words(const struct perf_record *record);

/* Sets the record's key. */
void deferred_chains_add(struct deferred_chains *chains, struct held_record *held, int32_t tid);
void deferred_chains_remove(struct deferred_chains *chains, const struct held_record *held);
/* NULL if it has not come yet. */
const struct perf_record *deferred_chains_find(const struct deferred_chains *chains, uint64_t key);
