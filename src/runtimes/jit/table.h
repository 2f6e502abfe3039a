/* The processes of a recording that have shown a sign of generating code. */
#pragma once

#include "process/tasks.h"
#include "runtimes/jit/process.h"

/* Names what is left, and leaves the processes as they were found. */
void jit_table_free(struct jit_table *table);

/* NULL if the process is not among them. */
static inline struct jit_process *jit_table_find(const struct jit_table *table, int32_t pid)
{
    return map_pointer(&table->processes, (uint32_t)pid);
}

/* Tell it of each executable mapping. */
void jit_table_notice(struct jit_table *table, const struct live_process *task, const char *path,
                      uint64_t time);
void jit_table_fork(struct jit_table *table, const struct live_process *child, uint64_t time);
/* The process runs another program, or its number has gone to another. */
void jit_table_forget(struct jit_table *table, int32_t pid);
/* Gets the names of a process that is running already, ahead of its first sample. */
void jit_table_request_names(struct jit_table *table, const struct live_process *process,
                             uint64_t time);
/* Takes in late names, and lets go of the processes that are no longer among the tasks. */
void jit_table_sweep(struct jit_table *table, const struct tasks *tasks, uint64_t time);
/* See jit_naming_hurry(). */
void jit_table_hurry(struct jit_table *table);
/* After a renewal of the profile. */
void jit_table_forget_ids(struct jit_table *table);
