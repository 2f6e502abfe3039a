/*
 * Puts the sampled lines of source into a profile while it is recorded.
 *
 * A file is copied into memory soon after its first sample, on a thread of its own, so that an edit
 * or the end of a container during the recording takes nothing away. The lines are chosen at the
 * end, when all samples are known.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "process/owners.h"

struct source_keeper;

/*
 * Puts itself at the head of a chain of sinks. Without `keeps_lines`, only each file's version is
 * kept. It borrows all that it is given.
 */
struct source_keeper *source_keeper_new(struct owner_log *owners, const struct filters *filters,
                                        bool keeps_lines, struct sink **chain);
void source_keeper_free(struct source_keeper *keeper);

/* These take NULL. Has new files copied, without waiting. `now` is on the events' clock. */
void source_keeper_update(struct source_keeper *keeper, uint64_t now);
/* Adds the lines of all frames that have names by now. It reads files, and may be called again. */
void source_keeper_add_lines(struct source_keeper *keeper);
/* False while its thread copies files. Otherwise it has none until the next update. */
bool source_keeper_settle(struct source_keeper *keeper);
/* Forgets all frames and copies, ahead of a renewal of the profile. */
void source_keeper_start_over(struct source_keeper *keeper);
