/* What each runtime needs in order to load its hooks, and what to say if it has not. */
#pragma once

#include "capture/calls/traced_process.h"

/* Adds to the command's environment: "NAME=VALUE", each with a NUL. */
bool runtimes_add_variables(struct buffer *variables, struct error *error);
/* At the end. False, with the cause and the remedy, if a runtime ran without its hooks. */
bool runtimes_check(const struct trace_context *context, char *const *command, struct error *error);
