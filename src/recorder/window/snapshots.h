/*
 * Writes a window under numbered names while the recording goes on.
 *
 * Each **snapshot** is written by a fork of the recorder. That has its own copy of the history and
 * the profile, so the recorder goes back to its rings at once, and gets all memory back afterwards.
 */
#pragma once

#include "recorder/files/live_outputs.h"

#include <sys/types.h>

/* Fills outputs that are open, and finishes them. */
typedef bool snapshot_filler(void *context, struct live_outputs *outputs, struct profile *profile,
                             struct error *error);

/* A zeroed one has not been opened. */
struct snapshots {
    VECTOR(struct snapshot_series) series;
    unsigned latest_number;
    VECTOR(struct snapshot_writer) writers; /* that have not been waited for */
    unsigned failures;
};

/* Snapshots go beside each of these outputs that has a name. */
bool snapshots_open(struct snapshots *snapshots, const struct live_outputs *outputs,
                    const struct writer_options *options, struct error *error);
void snapshots_free(struct snapshots *snapshots);

/* The path of the first output's next snapshot. The caller frees it. */
char *snapshots_next_path(const struct snapshots *snapshots);
/* `fill` runs in the fork. A failure is printed, and counted once the fork has been waited for. */
void snapshots_write(struct snapshots *snapshots, snapshot_filler *fill, void *context);
/* Takes leave of the forks that have ended, or waits for all. */
void snapshots_reap(struct snapshots *snapshots, bool waits);
