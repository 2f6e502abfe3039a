/* The two printed forms of `stackwell dump`. Every frame of the profile must have its name. */
#pragma once

#include "sources/ptrace/thread_dump.h"

void dump_add_text(struct buffer *out, const struct profile *profile,
                   const struct thread_dump *dump, bool all_frames);
/* One object for the process. */
void dump_add_json(struct buffer *out, const struct profile *profile,
                   const struct thread_dump *dump, bool all_frames);
