/*
 * Keeps what a launched command prints, and our own messages, off the screen while it is in use,
 * and prints the latest of it afterwards. What is redirected elsewhere is left alone.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct held_output {
    int reader, writer;
    int own_errors; /* our real standard error while it is diverted, or -1 */
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards this group */
    struct buffer text;
    uint64_t dropped; /* bytes before it */
};

bool held_output_open(struct held_output *output, struct error *error);
void held_output_free(struct held_output *output);

/* In the command's process, before its exec: takes it away from our terminal altogether. */
void held_output_isolate(void *held_output);
/* Starts to read, on a thread of its own, so that the command never waits for the screen. */
bool held_output_begin(struct held_output *output, struct error *error);
void held_output_copy(struct held_output *output, struct buffer *copy);
/* Once the screen is given back and the command has ended. */
void held_output_release(struct held_output *output);
