/* Finds the separate debug file of a binary. Safe on any thread. */
#pragma once

#include "process/binary.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum debug_search {
    DEBUG_SEARCH_DISK,       /* quick enough for the thread that unwinds */
    DEBUG_SEARCH_EVERYWHERE, /* also debuginfod, if DEBUGINFOD_URLS is set */
};

/*
 * Has all searches begin in this folder, which may be a whole root or just hold the files. Call it
 * before there are threads. False sets errno.
 */
bool debug_file_search_in(const char *folder);
/* That folder, or NULL. */
const struct root *debug_file_folder(void);

/* A file that is proven to match by build id or checksum, or NULL. The caller releases it. */
struct binary *debug_file_find(const struct binary *binary, enum debug_search search);
/* The same for a binary that is not at hand. */
struct binary *debug_file_of_build(const char *build_id, const char *path);
/* The file that holds what dwz moved out of `file`, or NULL. The caller releases it. */
struct binary *debug_file_find_supplement(const struct binary *file);
