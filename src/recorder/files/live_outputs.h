/*
 * The outputs of a command that records.
 *
 * Events stream into one recording: see live_recording.h. At the end,
 * one pass over it makes the other outputs and the summary.
 */
#pragma once

#include "convert/outputs.h"

#define DEFAULT_RECORDING "stackwell.data"

struct live_outputs;

/*
 * Opens every output, or DEFAULT_RECORDING if there is none. None may replace a file that `command`
 * names, which may be NULL. Borrows the profile.
 */
struct live_outputs *live_outputs_open(const struct output_request *request, char *const *command,
                                       const struct profile *profile, struct error *error);
/* Leaves no trace unless live_outputs_begin() was called. */
void live_outputs_free(struct live_outputs *outputs);

struct sink *live_outputs_sink(struct live_outputs *outputs);
/* Call it once the target is known to run. */
bool live_outputs_begin(struct live_outputs *outputs, struct error *error);
/* Makes all that has been recorded so far survive our being killed. */
bool live_outputs_flush(struct live_outputs *outputs, struct error *error);

/*
 * Writes the first output that is not the recording from what there is so far, unless it is a
 * folder or cannot be replaced. Frames whose names are still being looked up have none in it.
 */
bool live_outputs_preview(struct live_outputs *outputs, const struct filters *filters,
                          struct error *error);

/*
 * Ends the recording, writes the other outputs as `filters` say (NULL for none), and prints the
 * summary to standard error. `outcome` is as far as the command tells. Call it even after a failed
 * write, to save what there is. If an output fails, the recording is kept and the remedy names it.
 */
bool live_outputs_finish(struct live_outputs *outputs, const struct filters *filters,
                         enum run_outcome outcome, struct error *error);

/* After the finish: its warnings, and those notes of the summary that say what the profile lacks.
 */
const remark_list *live_outputs_warnings(const struct live_outputs *outputs);
/* For each output that had to give way: the path asked for and its real one, each with a NUL. */
void live_outputs_list_diversions(const struct live_outputs *outputs, struct buffer *paths);
