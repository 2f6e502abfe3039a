/*
 * The kernel counts the agent's memory, touched or not, against a program's limits. So the agent
 * withdraws when the program locks all its memory or sets a limit that is low. It stands in front
 * of mlockall(), setrlimit() and prlimit() for that.
 */
#pragma once

#include <stdbool.h>

/* Whether the process has a limit on its memory of which the agent would take a real part. */
bool memory_limit_is_low(void);
