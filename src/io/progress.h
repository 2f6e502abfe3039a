/*
 * One line on the terminal that shows how far a long read has come. It appears only once the
 * read has taken a while, and leaves no trace. A zeroed one shows nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *name; /* borrowed */
    uint64_t start, next_time;
    bool is_drawn;
};

/* Does nothing unless standard error is a terminal. */
void progress_begin(struct progress *progress, const char *name);
/* In bytes; `total` is 0 if unknown. Cheap enough for every block, but not for every record. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
void progress_end(struct progress *progress);
