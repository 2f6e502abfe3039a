#include "capture/calls/runtimes.h"

#include "runtimes/python/versions.h"

/* Python needs none: the preloaded hooks find the interpreter. */
bool runtimes_add_variables(struct buffer *variables, struct error *error)
{
    (void)variables;
    (void)error;
    return true;
}

bool runtimes_check(const struct trace_context *context, char *const *command, struct error *error)
{
    (void)command;
    if (context->facts & CALLS_PYTHON_REFUSED)
        return fail(error, "Use CPython " PYTHON_VERSIONS_TEXT ", or `stackwell record`.",
                    "the hooks for Python functions could not be installed");
    return true;
}
