/*
 * The methods that are precompiled into an assembly, from the file itself. A perf map has none of
 * them, and EventPipe only those that had run when it was asked.
 */
#pragma once

#include "symbols/jit/jit_list.h"

/* Adds them at their offsets in the file plus `bias`, spelled as in a jitdump. */
void ready_to_run_list(struct cursor file, const char *path, uint64_t bias, struct jit_list *list);
