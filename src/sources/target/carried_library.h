/* The static program is one file, and carries the signal sampler's library inside. */
#pragma once

#include "base/error.h"

/* Writes it out under `name` where every user can load it. The caller frees the path. */
char *carried_library_unpack(const char *name, struct error *error);
