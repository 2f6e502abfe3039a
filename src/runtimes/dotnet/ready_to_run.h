/*
 * The methods that are precompiled into an assembly, from the file itself. A perf map has none of
 * them, and a jitdump that begins late lacks the calls into native code that were made before.
 * Instantiations of generics and exception handlers are left out.
 */
#pragma once

#include "symbols/jit_list.h"

/* Adds them at their offsets in the file plus `bias`, spelled as in a jitdump. */
void ready_to_run_list(struct cursor file, const char *path, uint64_t bias, struct jit_list *list);
