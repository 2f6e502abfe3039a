/* Tells whether a process that has ended abruptly was killed by the kernel for its memory. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* The machine's count of such kills. One that is not soon matched with a process is another's. */
struct oom_watch {
    uint64_t explained, pending;
    uint64_t next_reading;
};

void oom_watch_update(struct oom_watch *watch, uint64_t now);

/* The folder of the process's memory cgroup, or NULL. The caller frees it. */
char *memory_cgroup_of(int32_t pid);
/* If it was, this adds which limit it has met. `cgroup` may be NULL. */
bool oom_watch_explains(struct oom_watch *watch, const char *cgroup, struct buffer *limit);
