/* Finds the separate debug file of a binary. Safe on any thread. */
#pragma once

#include "process/binary.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum debug_search {
    DEBUG_SEARCH_DISK,       /* quick enough for the thread that unwinds */
    DEBUG_SEARCH_EVERYWHERE, /* also debuginfod, if DEBUGINFOD_URLS is set */
};

/* A file that is proven to match by build id or checksum, or NULL. The caller releases it. */
struct binary *debug_file_find(const struct binary *binary, enum debug_search search);
/* The file that holds what dwz moved out of `file`, or NULL. The caller releases it. */
struct binary *debug_file_find_supplement(const struct binary *file);
