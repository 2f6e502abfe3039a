/* Gets the CoreCLR profiler into the .NET processes of a trace, and tells why if it was not. */
#pragma once

#include "runtimes/runtime.h"

extern const struct tracing_row dotnet_tracing_row;
