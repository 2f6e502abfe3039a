/* Empties the spool into the server, oldest first, and decides what to do after each answer. */
#pragma once

#include "push/continuous/spool.h"
#include "push/drops.h"
#include "push/http/client.h"

/*
 * Its owner fills in the first group and the spool. It lasts as long as the process does. Times are
 * from kernel_clock().
 */
struct delivery {
    struct client client;
    struct spool spool;
    struct drops drops;
    struct spool_entry sending; /* NO_SPOOL_ENTRY between requests */

    struct part part;
    struct answer latest;
    unsigned failures; /* in a row */
    uint64_t next_try, next_complaint;
    uint64_t accepted, progress_at;
    bool has_complained;
};

/* Puts the parts in the spool. */
void delivery_add(struct delivery *delivery, const part_list *parts);
/*
 * Does what is due, and waits for the next thing: up to `patience` nanoseconds, or until
 * `descriptor` is readable. With -1 for that, it is false instead of waiting on an empty spool.
 */
bool delivery_step(struct delivery *delivery, int descriptor, uint64_t patience);
/* Goes on until the spool is empty, or the server has taken nothing for a few seconds. */
void delivery_finish(struct delivery *delivery);
