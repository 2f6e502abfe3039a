/*
 * Finds the files that were mapped when an input was recorded, and never another in their place.
 *
 * A file is taken if it has the recorded build id. Without one it must be under --symfs, or its
 * inode and its dates must show that it is the one that was mapped.
 */
#pragma once

#include "base/error.h"
#include "process/mapped_file.h"
#include "profile/profile.h"

/* Where and when an input was recorded, as far as it tells. NULL and 0 are unknown. */
struct provenance {
    const char *host, *release;
    uint64_t wall_offset;            /* from the events' clock to the real-time clock */
    uint64_t created_at, written_at; /* of the input's file, on the real-time clock */
    /* The recorder makes hard links to mapped files, as perf does, which moves their ctime. */
    bool links_to_files;
};

/* Takes the dates from the input, if that is a regular file. */
void provenance_read_dates(struct provenance *provenance, int descriptor);
/* Whether it was recorded on this host, under the release of the kernel that is running. */
bool provenance_is_this_host(const struct provenance *provenance);

struct file_finder;

/* Borrows the provenance, which may still be filled in, and `symfs`, which may be NULL. */
struct file_finder *file_finder_new(const struct provenance *provenance, const char *symfs,
                                    struct error *error);
void file_finder_free(struct file_finder *finder);

/*
 * The file of a mapping that was made at `time`, which is 0 if unknown. Each is looked for once,
 * and the finder owns its binary, which may be NULL.
 */
struct mapped_file file_finder_find(struct file_finder *finder,
                                    const struct memory_mapping *mapping, uint64_t time);

/* A further test for a file that has no recorded build id. */
typedef bool file_test(const struct binary *binary, const struct memory_mapping *mapping);

/* Looks for the file anew, with such a test. The caller releases the binary, which may be NULL. */
struct binary *file_finder_open(const struct file_finder *finder,
                                const struct memory_mapping *mapping, file_test *test);

/* A descriptor for the perf map or the jitdump that a recorded process had at this path, or -1. */
int file_finder_open_list(const struct file_finder *finder, const char *path);
/* Adds a note for each file that was taken for the recorded one on weak evidence. */
void file_finder_note_doubts(const struct file_finder *finder, struct profile *profile);

/*
 * The path of a copy in perf's build-id cache, or NULL. `kind` is "elf", "vdso" or "kallsyms".
 * `symfs` may be NULL, and else is searched for a cache of its own. The caller frees the path.
 */
char *build_id_cache_find(const char *symfs, const char *build_id, const char *kind);
