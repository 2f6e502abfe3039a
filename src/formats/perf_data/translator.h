/* Turns the kernel's records, in the order of time, into events. */
#pragma once

#include "formats/perf_data/recorded_kernel.h"
#include "resolve/resolver.h"

enum {
    CHAIN_WORDS_MAX = UINT16_MAX / WORD_SIZE, /* all that a record can hold */
    RECENT_CHAINS = 64,
};

/* A stack that was made only of a chain, and all that it depends on. */
struct recent_chain {
    const struct perf_event_attr *attributes; /* NULL if it is not to be used again */
    uint64_t other_records;                   /* of the translator, then */
    unsigned mode;
    int32_t pid;
    uint64_t ip;
    struct buffer words;
    stack_id stack;
    stray_list strays;
};

struct translator {
    struct reading *reading;
    struct metadata *metadata;
    struct resolver *resolver;
    struct file_finder *files;
    struct recorded_kernel kernel;
    struct jit_archive jit_archive;
    struct map last_readings; /* of the counters */
    uint64_t lost_in_buffers, lost_in_all;
    VECTOR(uint64_t) extra_words;
    bool has_met_strays;
    uint64_t other_records; /* so far: those that are no samples, and may change a mapping */
    struct recent_chain recent[RECENT_CHAINS];
    struct capture bare_capture; /* for samples without registers, since it is slow to clear */

    uint64_t kernel_chain[CHAIN_WORDS_MAX], user_chain[CHAIN_WORDS_MAX];
    /* What the latest chain had in place of the sampled address, if that was precise and another.
     */
    uint64_t skid[CHAIN_WORDS_MAX + 1];
    size_t skid_count;
};

struct recorded_sample {
    const struct perf_event_attr *attributes;
    unsigned mode; /* PERF_RECORD_MISC_KERNEL and so on */
    struct perf_sample fields;
    bool is_deferred;             /* its user chain was left to a later record */
    struct cursor deferred_chain; /* over no bytes if that never came */
};

/* For a zeroed one. Borrows both. The metadata may still grow. */
bool translator_open(struct translator *translator, struct reading *reading,
                     struct metadata *metadata, struct error *error);
void translator_free(struct translator *translator);

/* These take records that are known to be whole. `sample` is what a sample record holds. */
void translate_sample(struct translator *translator, struct recorded_event *event,
                      const struct recorded_sample *sample);
/* A record that has no time of its own gets `time`. */
void translate_record(struct translator *translator, struct recorded_event *event,
                      const struct perf_record *record, uint64_t time);
bool translator_finish(struct translator *translator, uint64_t time, struct error *error);

/* From whatever the sample has: a stack copy, a chain, branches or an address. `strays` may be
 * NULL. */
stack_id stack_of_sample(struct translator *translator, const struct recorded_sample *sample,
                         stray_list *strays);
/* Tells the user, once a recording is read, what it lacked and how to get that. */
void tell_of_shortfalls(const struct translator *translator);
