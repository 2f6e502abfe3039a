/*
 * The outputs of a command that records.
 *
 * Events stream into one recording. At the end, one pass over it makes the other outputs and the
 * summary.
 */
#pragma once

#include "recorder/files/live_recording.h"

#define DEFAULT_RECORDING "stackwell.data"

/* A zeroed one has not been opened. */
struct live_outputs {
    struct live_recording recording;
    output_list others;
    const char *unlisted; /* as in struct output_request */
    bool only_addresses;  /* likewise */
    bool has_previewed;
};

/*
 * Opens every output, or DEFAULT_RECORDING if there is none. None may replace a file that `command`
 * names, which may be NULL. Borrows the profile. Free it even on failure.
 */
bool live_outputs_open(struct live_outputs *outputs, const struct output_request *request,
                       char *const *command, const struct profile *profile, struct error *error);
/* Leaves no trace unless the recording has begun. */
void live_outputs_free(struct live_outputs *outputs);

/*
 * Writes the first output that is not the recording from what there is so far, unless it is a
 * folder or cannot be replaced. Frames whose names are still being looked up have none in it.
 */
bool live_outputs_preview(struct live_outputs *outputs, const struct filters *filters,
                          struct error *error);

/*
 * Ends the recording, writes the other outputs as `filters` say , and prints the
 * summary to standard error. `outcome` is as far as the command tells. Call it even after a failed
 * write, to save what there is. If an output fails, the recording is kept and the remedy names it.
 */
bool live_outputs_finish(struct live_outputs *outputs, const struct filters *filters,
                         enum run_outcome outcome, struct error *error);
