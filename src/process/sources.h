/*
 * Finds and reads the source files that a profile names.
 *
 * The names come from the target or from an input, and neither is trusted. A file that not
 * everyone may read is given out only if it looks like source code and if the user of a process
 * that named it may read it, or if it lies in a folder of --source-path. docs/terminal.md has the
 * rules in full.
 */
#pragma once

#include "profile/totals.h"

struct source_file {
    char *path;   /* where it was found */
    bool changed; /* modified after the recording began, so its lines may have moved */
    /* Line N is item N - 1, without its ending. Not escaped for any output, and maybe not UTF-8. */
    VECTOR(const char *) lines;
    struct buffer text;
};

struct sources;

/* Borrows the profile and the filters of the totals. It covers every event of their tally. */
struct sources *sources_new(const struct totals *totals);
void sources_free_indirect(struct sources **sources);

/*
 * `path` is the `file` of a function or a location of the profile. Nothing is cached. Start from a
 * zeroed file, which a failure leaves so; the error then says why there is no source.
 */
bool sources_read(const struct sources *sources, const char *path, struct source_file *file,
                  struct error *error);
void source_file_free(struct source_file *file);
