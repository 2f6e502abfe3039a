/*
 * Takes the kernel's records in the order of the file, checks them, and decides how long each is
 * held before it goes to the translator in the order of time.
 */
#pragma once

#include "formats/format.h"
#include "formats/perf_data/metadata.h"

struct replay;

/* Borrows both. The metadata may still grow. */
struct replay *replay_new(struct reading *reading, struct metadata *metadata, struct error *error);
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
