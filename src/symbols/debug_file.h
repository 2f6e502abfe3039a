/* Finds the separate debug file of a binary. Safe on any thread. */
#pragma once

#include "process/binary.h"

enum debug_search {
    DEBUG_SEARCH_DISK,       /* quick enough for the thread that unwinds */
    DEBUG_SEARCH_EVERYWHERE, /* also debuginfod, if DEBUGINFOD_URLS is set */
};

/* A descriptor of a file that is proven to match by build id or checksum, or -1. */
int debug_file_open(const struct binary *binary, enum debug_search search);
