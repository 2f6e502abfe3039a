/*
 * Writes blocks on another thread while the caller makes the next. The kernel takes about as
 * long to store a large trace as we take to encode it. A zeroed one is ready.
 */
#pragma once

#include "base/buffer.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

enum {
    /* With only one, the caller would wait whenever that thread is slow to get a CPU. */
    WRITE_BEHIND_DEPTH = 4
};

struct pending_write {
    int descriptor; /* -1 ends the thread */
    struct buffer block;
    int failure; /* an errno */
};

struct write_behind {
    bool has_thread;
    pthread_t thread;
    sem_t started, done;
    /* A ring. Those from the finished to the started count are the thread's. */
    struct pending_write writes[WRITE_BEHIND_DEPTH];
    uint64_t started_count, finished_count;
    int failure; /* the first errno */
};

/* Waits for the writes under way, and ends the thread. */
void write_behind_free(struct write_behind *writer);

/*
 * Writes the block, and closes the descriptor after it. The caller may get an earlier block's
 * memory in exchange. False as below.
 */
bool write_behind_start(struct write_behind *writer, int descriptor, struct buffer *block);
/* Waits for the writes under way. False sets errno, if any so far has failed. */
bool write_behind_finish(struct write_behind *writer);
