/*
 * Takes the kernel's records in the order of the file, checks them, and decides how long each is
 * held before it goes to the translator in the order of time.
 */
#pragma once

#include "formats/perf_data/ordering.h"
#include "formats/perf_data/spill.h"
#include "formats/perf_data/translator.h"

/* Zeroed and with its translator open, it is ready. */
struct replay {
    struct translator translator;
    struct ordering ordering;
    struct spill spill;
    uint64_t held_span;         /* the size of the held records, with what is spilled of them */
    struct map deferred_chains; /* their held records, by key */

    /* Of the records that were added */
    uint64_t earliest, latest, previous;
    bool has_rounds;
    uint64_t latest_of_last_round;
    uint64_t horizon; /* no record that is still to come is older */

    bool has_started;
    uint64_t now; /* of the latest record that was passed on */
    uint64_t late_count, stray_count, first_stray_offset;
};

void replay_free(struct replay *replay);

/*
 * Copies what it needs, or reads it again from `file` unless that is -1: see record_stream_file().
 * `time` gets that of the record, if it has one.
 */
bool replay_add(struct replay *replay, const struct perf_record *record, int file, uint64_t *time,
                struct error *error);
/* The recorder has emptied each of its buffers once more. */
void replay_end_round(struct replay *replay);
/* Passes on what is still held, and warns of what could not be used or named. */
bool replay_finish(struct replay *replay, struct error *error);
