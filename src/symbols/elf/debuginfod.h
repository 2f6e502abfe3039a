/* Asks the servers in DEBUGINFOD_URLS for debug files. Safe on any thread. */
#pragma once

/*
 * A descriptor of what a server or the cache holds for a hexadecimal build id, or -1. It does
 * nothing if the variable is not set, or in the static program. The caller verifies the file.
 */
int debuginfod_fetch(const char *build_id);
