#include "sources/calls/runtimes.h"

#include "abi/coreclr.h"
#include "runtimes/python/versions.h"
#include "sources/calls/dotnet.h"

/* Python needs none: the preloaded hooks find the interpreter. */
void runtimes_add_variables(struct buffer *variables)
{
    dotnet_add_variables(variables);
}

void runtimes_notice(struct traced_process *process, const struct mapping_list *list)
{
    vector_for_each (mapping, &list->mappings)
        if (coreclr_is_mapped_by(mapping->path))
            process->reader.memory->facts |= CALLS_DOTNET_SEEN;
}

bool runtimes_check(const struct trace_context *context, struct error *error)
{
    if (context->facts & CALLS_PYTHON_REFUSED)
        return fail(error, "Use CPython " PYTHON_VERSIONS_TEXT ", or `stackwell record`.",
                    "the hooks for Python functions could not be installed");
    return !context->dotnet_lacked_hooks || dotnet_explain_absence(error);
}
