/* The names of .NET methods: see abi/dotnet_name.h. */
#pragma once

#include "base/buffer.h"

/* Adds what dotnet_name_write() gives. */
void dotnet_readable_name(struct buffer *name, const char *type, const char *method);
