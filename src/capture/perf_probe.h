/* Finds out what perf events this user may open, by trying. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An event on the calling thread that stays idle, or -1. Also counts our seccomp filters. */
int perf_probe_own_thread(uint64_t *seccomp_filters);
bool perf_sees_kernel(void);
