/* What `stackwell trace` asks for. */
#pragma once

#include "analysis/filter/filters.h"
#include "profile/event.h"

/* Gets each entry and exit as it is read, with its function named. */
struct call_listener {
    /* `depth` counts the calls around this one, and `duration` is that of a call that is left. */
    void (*hear)(struct call_listener *listener, const struct profile *profile,
                 const struct event *event, size_t depth, uint64_t duration);
    /* There is no more for the moment. */
    void (*pause)(struct call_listener *listener);
};

struct tracing {
    glob_list only;
    bool timeline;
    bool by_probes;                 /* even if the target could have hooks */
    struct call_listener *listener; /* or NULL */
};
