/* What to record and where to put it. `record`, `trace`, `top` and regions each fill in one. */
#pragma once

#include "convert/outputs.h"
#include "push/options.h"
#include "sources/source.h"

/* Zero is the default of every field. Texts are borrowed. */
struct recorder_config {
    /* Whom to record */
    struct target target; /* a command's pid is added once it is known */
    char *const *command; /* the target, or else what sets the duration; NULL if there is none */
    bool as_root;         /* under sudo, the command keeps root's rights */
    uint64_t duration;    /* nanoseconds; 0 for no limit */
    uint64_t window;      /* how much of the end to keep, in nanoseconds; 0 for all */

    /* What to record. The default is CPU time, unless what is asked for can do without. */
    text_list events; /* perf's names */
    struct event_rate rate;
    bool scheduling;
    bool kernel_views; /* and all else that Trace Compass shows of the kernel */
    bool samples_only; /* no unsampled time is added, since the target drops samples on purpose */
    struct source_request sources; /* only its first part, which comes from the user */

    /* Where to put it */
    struct output_request outputs; /* without an owner */
    struct filters filters;
    struct push_options push;
};

void recorder_config_free(struct recorder_config *config);
