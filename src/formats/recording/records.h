/*
 * Turns definitions and events into the records of a recording, and back. Reading checks every id
 * and enum, and translates the file's ids to those of a profile that need not be empty.
 *
 * A record that is not valid leaves its cursor failed. Fields after the known ones are skipped.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "formats/recording/layout.h"

/*
 * Appends definitions, each after those that it refers to, until the chunk has `limit` bytes or
 * none is left. `done` counts those so far by tag, and starts with zeros.
 */
void encode_definitions(struct buffer *chunk, size_t limit, const struct profile *profile,
                        size_t done[TAG_COUNT]);
void encode_event(struct buffer *chunk, struct event_context *context, const struct event *event);

struct decoder {
    struct profile *profile;         /* borrowed */
    size_t unchanged[TAG_COUNT];     /* by tag: so many ids from 0 on are the same in the file */
    VECTOR(uint32_t) ids[TAG_COUNT]; /* the profile's, for the file's ids after those */
    struct function next_function;   /* as far as the records before its own describe it */
    VECTOR(struct location) locations;
    const struct filters *label_filters; /* as in struct reading */
    bool goes_by_names; /* before 1.2, only their names mark waits and traced calls */
};

void decoder_init(struct decoder *decoder, struct profile *profile);
/* For events that were encoded with this very profile's ids. */
void decoder_init_as_is(struct decoder *decoder, struct profile *profile);
void decoder_free(struct decoder *decoder);

/* An unknown tag is skipped. */
void decode_definition(struct decoder *decoder, uint64_t tag, struct cursor *record);
/* Decodes the usual records of stacks that come next, if any, several times as fast as that. */
void decode_usual_stacks(struct decoder *decoder, struct cursor *records);
/* False for an unknown tag too. A payload points into the record. */
bool decode_event(struct decoder *decoder, struct event_context *context, uint64_t tag,
                  struct cursor *record, struct event *event) __attribute__((nonnull));
