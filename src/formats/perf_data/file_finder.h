/*
 * Finds the files that were mapped when a recording was made, and never another in their place.
 * Each is looked for once.
 */
#pragma once

#include "formats/perf_data/metadata.h"

struct file_finder;

/* Borrows the metadata and `symfs`, which may be NULL. */
struct file_finder *file_finder_new(const struct metadata *metadata, const char *symfs,
                                    struct error *error);
void file_finder_free(struct file_finder *finder);

/*
 * The file of a mapping that was made at `time`. The finder owns its binary, which may be NULL.
 * The mapping gets its build id, if the recording has it elsewhere.
 */
struct mapped_file file_finder_find(struct file_finder *finder, struct perf_mapping *mapping,
                                    uint64_t time);

/* A descriptor for the perf map or the jitdump that a recorded process had at this path, or -1. */
int file_finder_open_list(const struct file_finder *finder, const char *path);
/* Adds a note for each file that was taken for the recorded one on weak evidence. */
void file_finder_note_doubts(const struct file_finder *finder, struct profile *profile);
