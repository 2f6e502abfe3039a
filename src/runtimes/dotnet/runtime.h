/* For those who have to do with .NET alone. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime dotnet_runtime;
