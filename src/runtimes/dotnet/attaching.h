/* Gets the CoreCLR profiler into a running process, or tells why that cannot be done. */
#pragma once

#include "abi/agent.h"
#include "runtimes/runtime.h"

/* The `attach` of struct tracing_row. */
int dotnet_attach(int32_t pid, const struct agent_invitation *invitation, const text_list *patterns,
                  struct error *error);
