/* Scratch files without a name, which vanish when they are closed. */
#pragma once

#include "base/error.h"

/* A descriptor that the caller closes, or -1. */
int temporary_file_open(struct error *error);
