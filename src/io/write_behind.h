/*
 * Writes one block on another thread while the caller makes the next. The kernel takes about as
 * long to store a large trace as we take to encode it. A zeroed one is ready.
 */
#pragma once

#include "base/buffer.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct write_behind {
    bool has_thread, is_busy;
    pthread_t thread;
    sem_t started, done;

    /* The thread's, while it is busy */
    int descriptor;
    struct buffer block;
    int failure; /* the first errno */
};

/* Waits for the write under way, and ends the thread. */
void write_behind_free(struct write_behind *writer);

/*
 * Writes the block, and closes the descriptor after it. The caller may get an earlier block's
 * memory in exchange. False as below.
 */
bool write_behind_start(struct write_behind *writer, int descriptor, struct buffer *block);
/* Waits for the write under way. False sets errno, if any so far has failed. */
bool write_behind_finish(struct write_behind *writer);
