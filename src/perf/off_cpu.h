/* The event of `perf record --off-cpu`. Its periods are nanoseconds that a thread was not running.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OFF_CPU_EVENT "offcpu-time"

/* perf writes a sum for each stack when it ends, with a time that only sorts it after all else. */
static inline bool is_off_cpu_sum(uint64_t time)
{
    return time >= (UINT64_C(0xffffffff) << 32) - 1000; /* its text rounds that down */
}
