/* Finds out what perf events this user may open, by trying. */
#pragma once

#include <stdbool.h>

/* An event on the calling thread that stays idle, or -1. */
int perf_probe_own_thread(void);
bool perf_sees_kernel(void);
