/*
 * Which system calls the hooks may make, in a program that has seccomp filters.
 *
 * They count calls in memory that is already shared, so they can do without most. If a filter
 * forbids one that they do need, the trace of that process ends before the filter is installed.
 */
#pragma once

#include "abi/agent.h"

/* False if the process has begun under a filter that nobody has examined. */
bool sandbox_prepare(const struct agent_invitation *invitation);

/* For a call that the hooks can do without. */
bool sandbox_allows(long number);
bool sandbox_allows_reading_files(void);
bool sandbox_allows_knocking(void);
bool sandbox_allows_timers(void);
/* In the child of a fork. It may read a file of /proc. */
bool sandbox_allows_joining(void);

/* The program may be about to install a filter. */
void sandbox_suspect_filter(void);
/* seccomp_allows() knows a new filter. False if the hooks cannot work under it. */
bool sandbox_examine_filter(void);
