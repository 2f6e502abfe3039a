/*
 * Keeps a program's seccomp filter from killing it for a system call of ours.
 *
 * We stand in front of prctl() and syscall(), through which libseccomp and nearly all other code
 * install filters. Each filter is taken to hold for the whole process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Each library defines this. It is called before the program installs a filter, or gives up new
 * privileges, which comes first also where the filter is installed out of our sight.
 */
void before_sandbox(void);
/* A library may define this. The filter is not installed yet, but seccomp_allows() knows it. */
void after_reading_filter(void) __attribute__((weak, visibility("hidden")));

/* Whether the filters that we have seen let this call through, whatever its arguments. */
bool seccomp_allows(long number);

/*
 * How many filters the calling thread has, seen or not. It opens, reads and closes a file, as the
 * loader does. Where /proc does not give their number, any filters count as one.
 */
uint64_t seccomp_filter_count(void);
