/*
 * Raises a program's limits on address space by what the hooks take. The program sets and sees the
 * limits that it would have alone.
 */
#pragma once

#include <stdbool.h>

/* Before joining. False if a limit is too low to share, and cannot be raised. */
bool space_limits_make_room(void);
/* Whether one could not be raised then. */
bool space_limits_are_shared(void);
