/*
 * Names a recording's frames again, from files that were not at hand when it was made. Only a
 * binary that gave no lines then is looked for, and only by its build id.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* For the frames from `first` on, before any event uses them. `is_of_use` is whether any changed.
 */
bool name_frames_again(struct profile *profile, frame_id first, const char *symfs, bool *is_of_use,
                       struct error *error);
