/* Tells the user what could not be pushed, without flooding a log that is kept for days. */
#pragma once

#include "push/options.h"
#include "push/parts.h"

enum drop_reason {
    DROP_SPOOL_FULL,
    DROP_NOT_STORED,
    DROP_DAMAGED,
    DROP_REJECTED,
    DROP_REASON_COUNT
};

struct drop_group {
    uint64_t count; /* not told yet */
    struct time_span time;
    struct error latest;
    uint64_t quiet_until;
};

/* A zeroed set with `warn` is ready. */
struct drops {
    warning_printer *warn;
    struct drop_group groups[DROP_REASON_COUNT];
    uint64_t total;
};

void drops_add(struct drops *drops, enum drop_reason reason, struct time_span time,
               const struct error *why);
/* Tells of each reason at most once a minute. UINT64_MAX for `now` tells all that is left. */
void drops_tell(struct drops *drops, uint64_t now);

/* "1 profile", "1,200 profiles" */
void buffer_add_profiles(struct buffer *text, uint64_t count);
/* "2026-03-01 14:00:10 UTC" */
void buffer_add_date(struct buffer *text, uint64_t time);
