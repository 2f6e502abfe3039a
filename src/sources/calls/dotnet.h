/* Gets the CoreCLR profiler into the .NET processes of a trace, and tells why if it was not. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Adds nothing where that cannot work, since the command may have no .NET in it. */
void dotnet_add_variables(struct buffer *variables);
/* For a runtime that ran without the profiler. Always false. */
bool dotnet_explain_absence(struct error *error);
