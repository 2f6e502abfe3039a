/*
 * A region begins in the middle of Python's stacks. The calls that are open by then are continued,
 * with time but no count, so that those in the region have their callers.
 */
#pragma once

#include "calls/python/api.h"

/* Before a hook opens a call in a region. `entered` is that call's frame, or 0. */
void outer_frames_follow(uintptr_t entered);
