/* Finds the libraries that come with Stackwell and are loaded into targets. */
#pragma once

#include "base/error.h"

/* Side by side with us, as in a build folder or a wheel, or as installed. The caller frees it. */
char *own_library_find(const char *name, struct error *error);
