/* The kernel counts the agent's memory, touched or not, against a program's limits. */
#pragma once

#include <stdbool.h>

/* Whether the process has a limit on its memory of which the agent would take a real part. */
bool memory_limit_is_low(void);
