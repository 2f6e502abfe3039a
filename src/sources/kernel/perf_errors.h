/* Explains why the kernel refused a perf event, and what would unlock it. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>

/* Takes the cause from errno, and returns false. `pid` is -1 for an event on a whole CPU. */
bool fail_perf_open(const char *event_name, const struct perf_event_attr *attributes, int pid,
                    struct error *error);
