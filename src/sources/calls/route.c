/* Chooses the source that counts calls, by the kind of target. */
#include "sources/calls/attachments.h"
#include "sources/probes/sources.h"
#include "sources/source_set.h"

static struct source *open_route(const struct source_request *request, struct error *error)
{
    if (request->tracing.by_probes ||
        (request->target->kind == TARGET_COMMAND && command_needs_probes(request)))
        return call_prober.open(request, error);
    if (request->target->kind != TARGET_PROCESSES)
        return call_tracer.open(request, error);
    const int32_t *first = request->target->pids.ids.items;
    const struct runtime *runtime = attachable_runtime(*first);
    vector_for_each (pid, &request->target->pids.ids) {
        if (pid == first || attachable_runtime(*pid) == runtime)
            continue;
        fail(error, "Give each a `stackwell trace` of its own.",
             "processes %d and %d run different kinds of code", *first, *pid);
        return NULL;
    }
    if (runtime)
        return call_tracer.open(request, error);
    return call_prober.open(request, error);
}

const struct source_kind chosen_tracer = {
    .gives = GIVES_CALLS | GIVES_PROCESSES,
    .open = open_route,
};
