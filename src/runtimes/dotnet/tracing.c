#include "runtimes/dotnet/tracing.h"

#include "abi/calls.h"
#include "abi/coreclr.h"
#include "base/own_library.h"
#include "runtimes/dotnet/attaching.h"

#include <stdlib.h>
#include <strings.h>

#define ABSENT "the hooks for .NET did not load"

/* The runtime reads its settings as hexadecimal numbers. */
static bool is_set_to(const char *name, unsigned long number)
{
    const char *text = getenv(name);
    return text && *text && strtoul(text, NULL, 16) == number;
}

/* The path of the profiler, which the caller frees, or NULL if it cannot be used. */
static char *find_profiler(struct error *error)
{
    const char *other = getenv("CORECLR_PROFILER");
    if (!other || !is_set_to("CORECLR_ENABLE_PROFILING", 1) || strcasecmp(other, CORECLR_GUID) == 0)
        return own_library_find(CORECLR_LIBRARY, error);
    fail(error,
         "A process can have only one. Run `env -u CORECLR_PROFILER stackwell trace`, or "
         "`stackwell record`.",
         ABSENT ", since CORECLR_PROFILER names another profiler");
    return NULL;
}

/* Adds nothing where that cannot work, since the command may have no .NET in it. */
static void add_variables(struct buffer *variables)
{
    struct error told_later;
    AUTO_FREE char *path = find_profiler(&told_later);
    if (!path)
        return;
    buffer_printf(variables, "CORECLR_ENABLE_PROFILING=1%c", '\0');
    buffer_printf(variables, "CORECLR_PROFILER=" CORECLR_GUID "%c", '\0');
    buffer_printf(variables, "CORECLR_PROFILER_PATH=%s%c", path, '\0');
    if (getenv("CORECLR_PROFILER_PATH_64"))
        buffer_printf(variables, "CORECLR_PROFILER_PATH_64=%s%c", path, '\0');
    /* Otherwise a method that ends by calling itself can become a loop, with one Enter. */
    buffer_printf(variables, "DOTNET_TailCallLoopOpt=0%c", '\0');
}

static bool ran_without_hooks(uint32_t facts)
{
    return (facts & CALLS_DOTNET_SEEN) && !(facts & CALLS_DOTNET_HOOKED);
}

static bool explain_absence(struct error *error)
{
    static const char *const switches[] = {
        "DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler",
        "COMPlus_EnableDiagnostics", "COMPlus_EnableDiagnostics_Profiler"};
    AUTO_FREE char *path = find_profiler(error);
    if (!path)
        return false;
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (!is_set_to(switches[i], 0))
            continue;
        fail(error, NULL, ABSENT ", since %s=0 forbids profilers", switches[i]);
        return fail_remedy(error, "Run `env -u %s stackwell trace`.", switches[i]);
    }
    return fail(error,
                "Whatever starts .NET must pass on the CORECLR_ variables unchanged, and must not "
                "set DOTNET_EnableDiagnostics=0.",
                ABSENT);
}

const struct tracing_row dotnet_tracing_row = {
    .seen_fact = CALLS_DOTNET_SEEN,
    .add_variables = add_variables,
    .ran_without_hooks = ran_without_hooks,
    .explain_absence = explain_absence,
    .attach = dotnet_attach,
};
