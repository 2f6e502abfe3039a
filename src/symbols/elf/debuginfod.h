/* Asks the servers in DEBUGINFOD_URLS for debug files. Safe on any thread. */
#pragma once

/*
 * A descriptor of what a server or the cache holds for a hexadecimal build id, or -1. It does
 * nothing if the variable is not set, or in the static program. The caller verifies the file.
 * `name` is for the line of progress.
 */
int debuginfod_fetch(const char *build_id, const char *name);
/*
 * Why this thread's last request has failed, as a sentence to follow the file's name. NULL if the
 * servers just lack the file, or if that cause has been told before.
 */
const char *debuginfod_take_fault(void);
