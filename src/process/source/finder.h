/*
 * Gives the text of the source files that a profile names, and only the text that the code had:
 * the lines that the profile has kept, or a file that is known not to have changed.
 *
 * The names come from the target or from an input, and neither is trusted. A file that not
 * everyone may read is given out only if it looks like source code and if the user of a process
 * that named it may read it, or if it lies in a folder of --source-path. docs/reference/source.md
 * has the rules in full.
 */
#pragma once

#include "analysis/totals.h"
#include "process/owners.h"
#include "process/source/file.h"

enum source_purpose {
    SOURCE_FOR_USER,
    SOURCE_FOR_PAGE, /* an output that is passed on, where an input's word alone opens no file */
    SOURCE_FOR_RECORDER,
};

enum {
    BINARIES_MAX = 8 /* whose dates are looked at for one file */
};

/* What the profile says of one path. */
struct claim {
    uint64_t namers; /* the bits of the owners who named it */
    uint64_t started;
    uint32_t last_line;
    bool from_debug_info;
    size_t binary_count;
    const char *binaries[BINARIES_MAX];
};

/* claims.c learns this from a profile, and finder.c finds files by it. */
struct source_finder {
    enum source_purpose purpose;
    const struct profile *profile; /* NULL for a recorder */
    const struct filters *filters;
    const char *folder; /* where it was recorded, or NULL */
    struct root *own_root;
    struct owner_table table;
    VECTOR(size_t) owners_by_bit;
    struct map claims; /* by the address of a path */
    VECTOR(struct identity) suppliers;
    bool has_unknown_supplier;
    struct identity invoker; /* stands in for unknown owners, unless it is root */
    uint64_t began;          /* the date of the oldest input; 0 if unknown */
    bool has_unkept_input;   /* which has no version of any file */
};

/* Borrows the profile and the filters of the totals. It covers every event of their tally. */
struct source_finder source_finder_new(const struct totals *totals, enum source_purpose purpose);

/* A frame, and a thread of a process that has run it. */
struct source_use {
    frame_id frame;
    thread_id thread;
    uint64_t started; /* process_start_date() */
};

/*
 * For a recorder, to read whole files that it will keep lines of. It goes on using only the
 * profile's strings, so another thread may read through it while the profile grows.
 */
struct source_finder source_finder_for_recorder(const struct profile *profile,
                                                const struct filters *filters,
                                                const struct source_use *uses, size_t count);
void source_finder_free(struct source_finder *finder);

/*
 * `path` is the `file` of a function or a location of the profile. Nothing is cached. Start from a
 * zeroed file, which a failure leaves so; the error then says why there is no source. Its number
 * is ESTALE if the file is there but has changed.
 */
bool source_finder_read(const struct source_finder *finder, const char *path,
                        struct source_file *file, struct error *error);
/* Whether another tool that opens the path would show lines that are known to be wrong. */
bool source_finder_has_changed(const struct source_finder *finder, const char *path);
/* Whether a file that was read earlier is older than all the code that is known by now. */
bool source_finder_is_current(const struct source_finder *finder, const char *path,
                              const struct source_file *file);
