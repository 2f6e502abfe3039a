/*
 * The tasks of one process, kept up to date round by round.
 *
 * Only those that have changed are read again. For a task that has stood still for a while, a round
 * checks just three words, and the rest of its witnesses now and then.
 */
#pragma once

#include "sources/tasks/readings.h"

/* NULL unless it is a CPython that can be read. It borrows the namer. */
struct task_table *task_table_new(int32_t pid, struct known_interpreter interpreter,
                                  struct frame_namer *namer);
void task_table_free(struct task_table *table);

/* True if the namer has let old code objects go. Then every table that shares it must start over.
 */
bool task_table_update(struct task_table *table, uint64_t now);
/* The next update reads every task. */
void task_table_start_over(struct task_table *table);
/* The search for greenlets takes several rounds in a large heap. */
bool task_table_has_found_all(const struct task_table *table);

/* Adds the frames of one task to a stack. */
stack_id task_table_add_frames(const struct task_table *table, const struct task *task,
                               struct profile *profile, stack_id stack);
