/* The frame that stands where a garbage collector begins. Its own frames are under it. */
#pragma once

#include "profile/profile.h"

#define COLLECTION_NAME "[garbage collection]"

static inline frame_id profile_add_collection(struct profile *profile)
{
    struct function function = {.name = COLLECTION_NAME, .synthetic = SYNTHETIC_COLLECTION};
    return profile_add_bare_frame(profile, &function);
}
