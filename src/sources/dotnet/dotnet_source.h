/* The source of what .NET runtimes tell: pauses, contention, exceptions and allocations. */
#pragma once

#include "sources/source.h"

/* Whether the target is running processes, and .NET is in all of them. */
bool target_is_dotnet(const struct target *target);
