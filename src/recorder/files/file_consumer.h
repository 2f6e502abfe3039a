/* Keeps the recorder's events in a recording, and then writes the outputs. */
#pragma once

#include "recorder/files/live_outputs.h"
#include "recorder/recorder.h"

/* A recorder that is killed loses no more than this. */
#define FLUSH_INTERVAL (900 * MILLISECOND)

struct file_consumer {
    struct consumer consumer;
    struct live_outputs outputs;
    uint64_t flush_due;
};

struct file_consumer file_consumer_new(void);
/* For `finish`: how the run went, as far as its command tells. */
enum run_outcome outcome_of_command(const struct recorder *recorder);

/* As recorder_run(). */
int record_to_files(struct recorder_config *config, struct error *error);
