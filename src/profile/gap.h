/* The frames that stand where part of a stack is missing, and what a user can do about each. */
#pragma once

#include "profile/profile.h"

struct gap_text {
    const char *name;   /* of the frame, such as "[broken: no unwind rules]" */
    const char *advice; /* one sentence on the cause and the remedy */
};

extern const struct gap_text gap_texts[GAP_COUNT];

frame_id profile_add_gap(struct profile *profile, enum gap gap);
/* The gap that a frame stands for, if any. */
enum gap frame_gap(const struct profile *profile, frame_id frame);

static inline bool gap_is_unsampled(enum gap gap)
{
    return gap >= GAP_UNSAMPLED_BETWEEN && gap <= GAP_UNSAMPLED_MULTIPLEXED;
}

/* Why no sample placed the weight that a stack holds. GAP_NONE for the stack of a real sample. */
enum gap stack_unsampled_reason(const struct profile *profile, stack_id stack);
