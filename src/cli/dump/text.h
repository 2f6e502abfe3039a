/* The two printed forms of `stackwell dump`. Every frame of the profile must have its name. */
#pragma once

#include "analysis/caption_paths.h"
#include "sources/ptrace/thread_dump.h"
#include "sources/tasks/task_dump.h"

void dump_add_text(struct buffer *out, struct caption_paths *stacks, const struct thread_dump *dump,
                   const task_dump *tasks);
/* One object for the process. */
void dump_add_json(struct buffer *out, struct caption_paths *stacks, const struct thread_dump *dump,
                   const task_dump *tasks);
