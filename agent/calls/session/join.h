/* Joins the trace: as the library is loaded, and again in each forked child. */
#pragma once

#include "calls/base/link.h"

/* Joins if this process has not yet. False if it is not traced. */
bool link_check(void);
