/* Tells the user, once a recording is read, what it lacked and how to get that. */
#pragma once

#include "formats/perf_data/recorded_kernel.h"

/* One warning for the kernel and all the files that had frames but gave no names. */
void warn_of_missing_names(struct reading *reading, enum kernel_fault kernel);
void note_missing_stacks(struct profile *profile, const struct metadata *metadata);
