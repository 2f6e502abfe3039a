/* The command line of `stackwell record`. */
#pragma once

#include "cli/options/filters.h"
#include "cli/options/push.h"
#include "sources/events/events.h"
#include "sources/target/target.h"

struct record_options {
    struct target target; /* a command's pid is added once it is known */
    char **command;       /* the target, or else what sets the duration; NULL if there is none */
    VECTOR(const char *) outputs, events;
    const char *format;
    const char *extra_output; /* from the gperftools drop-in; `format` does not apply to it */
    const char *sampler;
    struct event_rate rate;
    uint64_t duration; /* nanoseconds; 0 for no limit */
    bool scheduling, include_idle, as_root, help;
    bool no_source;
    bool samples_only; /* from the drop-in with a filter, which leaves time out on purpose */
    struct filters filters;
    struct push_options push;
    struct tracing *tracing; /* for `stackwell trace`, in place of events and a sampler */
};

/* Start from a zeroed one, and free it even on failure. It borrows the arguments. */
bool record_options_parse(int count, char **arguments, struct record_options *options,
                          struct error *error);
void record_options_free(struct record_options *options);

void record_options_describe(struct buffer *help);
