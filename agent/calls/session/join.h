/* Joins the trace: as the library is loaded or a region begins, and again in each forked child. */
#pragma once

#include "calls/base/link.h"

/* Joins if this process has not yet. False if it is not traced. */
bool link_check(void);
/*
 * The trace so far must be over, with no hook at work. `channel` is as for say_hello_on(). Gives 0
 * or a negated errno.
 */
int link_join_region(const struct agent_invitation *invitation, enum agent_origin origin,
                     int channel);
