/*
 * Notices when the set of loaded libraries changes, so that the stackwell process reads the
 * mappings again. dlopen() cannot be wrapped: it searches by the address that it is called from.
 */
#pragma once

#include <stdint.h>

void libraries_prepare(void);
/* The stamp (abi/loader.h) of the latest check, or 1 before the first. */
uint32_t libraries_count(void);
/* Returns the present stamp. Safe in a signal handler. */
uint32_t libraries_check(void);
