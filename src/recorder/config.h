/* What to record and where to put it. `record`, `trace`, `top` and regions each fill in one. */
#pragma once

#include "convert/outputs.h"
#include "push/options.h"
#include "sources/calls/tracing.h"
#include "sources/events/events.h"
#include "sources/target/target.h"

/* Zero is the default of every field. Texts are borrowed. */
struct recorder_config {
    /* Whom to record */
    struct target target; /* a command's pid is added once it is known */
    char *const *command; /* the target, or else what sets the duration; NULL if there is none */
    bool as_root;         /* under sudo, the command keeps root's rights */
    uint64_t duration;    /* nanoseconds; 0 for no limit */

    /* What to sample. The default is CPU time, unless something else is asked for. */
    text_list events; /* perf's names */
    struct event_rate rate;
    const char *sampler; /* NULL or "auto" for the best one that is permitted */
    bool scheduling, include_idle;
    bool samples_only; /* no unsampled time is added, since the target drops samples on purpose */

    /* Which calls to trace */
    bool traces_calls;
    struct tracing tracing;

    /* Where to put it */
    struct output_request outputs; /* without an owner */
    struct filters filters;
    struct push_options push;
};

void recorder_config_free(struct recorder_config *config);
