/* The text that describes a trace. */
#pragma once

#include "formats/ctf/trace.h"

#define CTF_SIGNATURE "/* CTF 1.8"
#define CTF_CLOCK "perf_clock"

struct ctf_contents {
    const struct profile *profile;
    const struct ctf_trace *trace;
    bool has_tracepoints, has_calls;
    bool is_lttng; /* the tracepoints have LTTng's names */
    bool wall_clock;
    const char *as_cycles; /* the event to call "cycles", or NULL */
};

void ctf_describe(struct buffer *text, const struct ctf_contents *contents);
