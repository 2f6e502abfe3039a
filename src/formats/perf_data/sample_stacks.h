/*
 * Makes the stack of a sample from whatever it has: a stack copy, a chain, branches or an address.
 */
#pragma once

#include "formats/perf_data/metadata.h"
#include "perf/record.h"
#include "resolve/resolver.h"

enum {
    CHAIN_WORDS_MAX = UINT16_MAX / WORD_SIZE /* all that a record can hold */
};

/* Its owner fills in the first group, which it borrows. */
struct sample_stacks {
    struct profile *profile;
    struct resolver *resolver;
    const struct metadata *metadata;

    uint64_t kernel[CHAIN_WORDS_MAX], user[CHAIN_WORDS_MAX];
    /*
     * What the latest chain had in place of the sampled address, if that was precise and another.
     */
    uint64_t skid[CHAIN_WORDS_MAX + 1];
    size_t skid_count;
};

struct recorded_sample {
    const struct perf_event_attr *attributes;
    unsigned mode; /* PERF_RECORD_MISC_KERNEL and so on */
    struct perf_sample fields;
    bool is_deferred;
    const struct perf_record *deferred_chain; /* NULL if it never came */
};

stack_id sample_stacks_make(struct sample_stacks *stacks, const struct recorded_sample *sample);
