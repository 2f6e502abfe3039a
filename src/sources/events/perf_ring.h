/*
 * The ring of one CPU, into which any number of perf events write.
 *
 * It hangs on a dormant event of our own, so that it outlives every target.
 */
#pragma once

#include "base/buffer.h"
#include "perf/record.h"

struct perf_ring {
    int descriptor; /* readable when the ring has passed its wake-up size */
    int cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t tail;
    struct buffer wrapped; /* the latest record, if it ran over the end */
};

/* What all our events share: the clock, and the fields that every record has. */
struct perf_event_attr perf_common_attributes(void);
/* perf_event_open(). -1 sets errno. */
int perf_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);

/*
 * `size` is a power of two, and is raised to a page. False sets errno: EPERM or ENOMEM when it is
 * too much to lock.
 *
 * An event that is never enabled holds the ring. It is this thread's, or if `apart` and where
 * permitted, no task's: perf takes part in every context switch while any task has an event.
 */
bool perf_ring_open(struct perf_ring *ring, int cpu, size_t size, size_t wake_up_size, bool apart);
void perf_ring_close(struct perf_ring *ring);

/*
 * The record at `*position`, which moves past it. Start at `tail`. False when there is no more.
 * The record holds until the next call.
 */
bool perf_ring_read(struct perf_ring *ring, uint64_t *position, struct perf_record *record);
/* Gives the space before `position` back to the kernel. */
void perf_ring_release(struct perf_ring *ring, uint64_t position);
