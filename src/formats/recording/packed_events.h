/*
 * Events that are kept in memory, encoded and compressed as in a recording. They keep the ids of
 * their profile, which has to outlast them.
 */
#pragma once

#include "formats/recording/records.h"

/* A zeroed one is empty. */
struct packed_events {
    VECTOR(struct packed_block) blocks;
    size_t size; /* in bytes */
};

void packed_events_free(struct packed_events *events);

/* Gathers events until there are enough to compress. A zeroed one is ready. */
struct event_packer {
    struct ZSTD_CCtx_s *compressor;
    struct event_context context;
    struct buffer records, compressed;
};

void event_packer_free(struct event_packer *packer);

/* `events` must stay the same until the next flush. */
void event_packer_add(struct event_packer *packer, const struct event *event,
                      struct packed_events *events);
void event_packer_flush(struct event_packer *packer, struct packed_events *events);

/* The decoder is from decoder_init_as_is(). */
bool packed_events_read(const struct packed_events *events, struct decoder *decoder,
                        struct sink *sink, struct error *error);
