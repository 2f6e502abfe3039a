/*
 * Notices when the set of loaded libraries changes, so that the stackwell process reads the
 * mappings again. dlopen() cannot be wrapped: it searches by the address that it is called from.
 */
#pragma once

#include "memory.h"

void libraries_prepare(void);
/* Never 0. */
uint32_t libraries_count(void);
/* Looks at the loader's list, from a signal handler, and returns the count. */
uint32_t libraries_check(struct reader *reader);
