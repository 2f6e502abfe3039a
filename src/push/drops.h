/* Tells the user what could not be pushed, without flooding a log that is kept for days. */
#pragma once

#include "base/text.h"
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

/* A zeroed set is empty. */
struct drops {
    struct drop_group groups[DROP_REASON_COUNT];
    uint64_t total;
};

void drops_add(struct drops *drops, enum drop_reason reason, struct time_span time,
               const struct error *why);
/* Tells of each reason at most once a minute. UINT64_MAX for `now` tells all that is left. */
void drops_tell(struct drops *drops, uint64_t now);

/* "2026-03-01 14:00:10 UTC" */
struct number_text date_text(uint64_t time);
