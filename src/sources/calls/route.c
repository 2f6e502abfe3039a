/* Chooses the source that counts calls, by the kind of target. */
#include "sources/calls/attachments.h"
#include "sources/source_set.h"

static struct source *refuse(const char *what, int32_t pid, struct error *error)
{
    fail(error, "Start it with `stackwell trace -- COMMAND`, or sample it with `stackwell record`.",
         "cannot trace process %d: hooks cannot be added to running %s code", pid, what);
    return NULL;
}

static struct source *open_route(const struct source_request *request, struct error *error)
{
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
    return refuse("native", *first, error);
}

const struct source_kind chosen_tracer = {
    .gives = GIVES_CALLS | GIVES_PROCESSES,
    .open = open_route,
};
