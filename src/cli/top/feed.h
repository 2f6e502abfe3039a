/*
 * Carries samples from the thread that drains the sampler to the one that draws.
 *
 * The recorder's profile belongs to the first thread, so samples are copied, once their frames
 * have names, into a batch with a profile of its own. Neither thread waits for the other's work.
 */
#pragma once

#include "analysis/dataset.h"
#include "analysis/labels/labeller.h"
#include "profile/namesakes.h"

#include <pthread.h>

struct feed {
    struct sink sink;         /* takes the recorder's events */
    struct labeller labeller; /* for --where, since a sum has no CPU or fields */
    struct tally pending;
    struct profile *profile;
    struct filters filters;
    struct namesakes namesakes;
    size_t named_count;  /* of the profile's functions */
    uint32_t generation; /* of the profile, when that was counted */

    pthread_mutex_t lock; /* guards this group */
    struct dataset *batch;
    bool forgets_pending;
    uint64_t unnamed; /* samples that are held back */
};

/* Borrows the profile, and what the filters point to. */
void feed_init(struct feed *feed, struct profile *profile, const struct filters *filters);
void feed_free(struct feed *feed);

/* For the draining thread. With `everything`, frames that still have no name get their address. */
void feed_pass_on(struct feed *feed, bool everything);
/*
 * For the drawing thread: all that was passed on since the last call. The caller frees it. With
 * `forget`, the samples that are in no batch yet, such as those that await names, are dropped.
 */
struct dataset *feed_take(struct feed *feed, bool forget, uint64_t *unnamed);
