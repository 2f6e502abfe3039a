/* What each runtime needs in order to load its hooks, and what to say if it has not. */
#pragma once

#include "process/procfs.h"
#include "sources/calls/traced_process.h"

/* Adds to the command's environment: "NAME=VALUE", each with a NUL. */
void runtimes_add_variables(struct buffer *variables);
/* Notes the runtimes among a process's mappings, in case it is killed before it can tell. */
void runtimes_notice(struct traced_process *process, const struct mapping_list *list);
/* At the end. False, with the cause and the remedy, if a runtime ran without its hooks. */
bool runtimes_check(const struct trace_context *context, struct error *error);
