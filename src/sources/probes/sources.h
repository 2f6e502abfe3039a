/* The sources that put probes into unmodified programs and the kernel. docs/reference/tracing.md
 * describes them. */
#pragma once

#include "sources/source.h"

/* For `trace`. */
extern const struct source_kind call_prober;
/* For the events that are probes. */
extern const struct source_kind probe_sampler;

/* Whether the functions that --only chooses in a command are beyond the reach of call hooks. */
bool command_needs_probes(const struct source_request *request);
