/* The names of .NET methods: see abi/dotnet_name.h. */
#pragma once

#include "base/buffer.h"

/* Adds what dotnet_name_write() gives. */
void dotnet_readable_name(struct buffer *name, const char *type, const char *method);
/* Adds what tells the method from its namesakes. `parameters` starts at the runtime's "(". */
void dotnet_distinguish(struct buffer *signature, struct buffer *variant, const char *type,
                        const char *method, const char *parameters);
