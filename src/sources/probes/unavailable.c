/* Stands for the rest of this folder in a build without BPF, or without the x86 decoder. */
#include "sources/probes/sources.h"

static struct source *refuse(const struct source_request *request, struct error *error)
{
    (void)request;
    fail(error, "They need x86-64 or aarch64. There, install the wheel, which has them.",
         "this build cannot put probes into programs");
    return NULL;
}

const struct source_kind call_prober = {.gives = GIVES_CALLS, .open = refuse};
const struct source_kind probe_sampler = {.gives = GIVES_PROBE_HITS, .open = refuse};

bool command_needs_probes(const struct source_request *request)
{
    (void)request;
    return false;
}
