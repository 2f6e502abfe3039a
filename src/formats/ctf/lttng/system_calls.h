/* Names the events of raw_syscalls, which have only a number, as LTTng does. */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"
#include "profile/event.h"

/* A zeroed one is ready. */
struct lttng_calls {
    struct map narrow; /* the pids of 32-bit programs */
    struct map
        open_calls;   /* by the kernel's number of a thread: the key of the call that it is in */
    struct map names; /* by key, and whether it is an exit */
    struct string_pool texts;
};

struct raw_call {
    uint64_t number;
    int32_t pid;
    uint32_t kernel_id; /* of the thread */
    bool is_exit;
    bool kernel_is_64_bit;
};

void lttng_calls_free(struct lttng_calls *calls);

/* Give it each event, from which it learns which programs have 32 bits. */
void lttng_calls_follow(struct lttng_calls *calls, const struct profile *profile,
                        const struct event *event);
/* "syscall_entry_read". Equal names have one address. */
const char *lttng_calls_name(struct lttng_calls *calls, const struct profile *profile,
                             const struct raw_call *call);
