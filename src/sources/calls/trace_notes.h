/* What a trace has to tell about itself: the cost of its hooks, and what is missing and why. */
#pragma once

#include "sources/calls/traced_process.h"

/* Adds properties to the profile. `unhooked` names a program that lacked the hooks, or is NULL. */
void trace_notes_add(const struct trace *trace, const char *program, const char *unhooked);
