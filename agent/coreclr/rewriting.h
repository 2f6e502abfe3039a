/*
 * Traces by ReJIT: the runtime compiles the chosen methods again, from IL that has the hooks in it.
 * That works in a running process, on any architecture, and can be taken back.
 */
#pragma once

#include "coreclr/callbacks.h"

#include <stdbool.h>

/* Once, as the profiler is loaded. */
bool rewriting_prepare(callback_table callbacks);

/* From now on, the chosen methods of each module that is loaded are rewritten. */
bool rewriting_begin(void);
/* The same for the modules that are there. Gives an `enum calls_readiness`. */
int rewriting_catch_up(void);
/* Gives every method its code back. */
void rewriting_end(void);
