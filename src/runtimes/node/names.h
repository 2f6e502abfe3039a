/* The name of a JavaScript function, the same from V8's perf map and from its own profiles. */
#pragma once

#include "runtimes/runtime.h"

/* Fills in all but the kind. The texts may be "", and the numbers, which count from 1, may be 0. */
void node_name_function(struct jit_name *name, const char *function, const char *url, uint32_t line,
                        uint32_t column);
