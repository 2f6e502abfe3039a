/* What it takes to find the files and sockets that a runtime names after its process. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

struct process_facts {
    int32_t own_pid;                      /* as its own PID namespace has it */
    uid_t user;                           /* whom its files belong to */
    uint64_t start_ticks;                 /* since boot */
    uint64_t started_at;                  /* on the real-time clock */
    struct buffer arguments, environment; /* as it started with them, each item with a NUL */
};

/* False if the process is gone. What we may not read is left empty. */
bool process_facts_read(int32_t pid, struct process_facts *facts);
void process_facts_free(struct process_facts *facts);

/* NULL if it is not set. */
const char *process_facts_variable(const struct process_facts *facts, const char *name);
/* Whether the text is within one of its arguments. */
bool process_facts_mention(const struct process_facts *facts, const char *text);

/*
 * The link in /proc to the newest file of this name, deleted or not, that the process has open,
 * or NULL. It must have this inode, unless that is 0. The caller frees the link.
 */
char *process_find_open_file(int32_t pid, const char *name, uint64_t inode);
