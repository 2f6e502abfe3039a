/*
 * A pprof file's drop_frames and keep_frames: a function whose whole name matches the first and not
 * the second goes, with all that it calls. A zeroed pruner drops nothing.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

#include <regex.h>

struct pruner {
    regex_t drop, keep;
    bool has_drop, has_keep;
    struct map verdicts; /* by frame */
};

void pruner_free(struct pruner *pruner);

/* The expressions are in Go's syntax, and may be "". NULL, or the name of one that is beyond us. */
const char *pruner_compile(struct pruner *pruner, const char *drop, const char *keep);

/* False if the stack ends at this frame. What is left of it is in `kept`, which may be 0. */
bool pruner_passes(struct pruner *pruner, struct profile *profile, frame_id frame, frame_id *kept);
