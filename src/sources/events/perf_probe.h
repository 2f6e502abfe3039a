/* Finds out what perf events this user may open, by trying. */
#pragma once

#include <stdbool.h>

/* An event on the calling thread that stays idle, or -1. */
int perf_probe_own_thread(void);
bool perf_sees_kernel(void);

/* kernel.perf_event_paranoid */
long perf_paranoia(void);
/*
 * Above 2, the kernels of Debian and Ubuntu refuse every event to whoever lacks CAP_SYS_ADMIN, and
 * CAP_PERFMON does not help. True if that stops us, or may do so once a seccomp filter does not.
 */
bool perf_is_for_administrators(void);
