/* Whether Python's global interpreter lock holds a program up, and who has it. */
#pragma once

#include "analysis/totals.h"

/* A remark for the reader, which the caller frees, or NULL if the GIL is no bottleneck. */
char *gil_remark(const struct totals *totals);
