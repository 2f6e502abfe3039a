/* .NET says nothing if it does not load a profiler, and a short run is over before anyone looks. */
#include "abi/coreclr.h"
#include "calls/base/link.h"
#include "calls/base/own_maps.h"

static bool look_at_mapping(const struct own_mapping *mapping, void *context)
{
    (void)context;
    if (coreclr_is_mapped_by(mapping->line))
        trace_link.memory->facts |= CALLS_DOTNET_SEEN;
    return true;
}

__attribute__((destructor)) static void look_for_dotnet(void)
{
    if (trace_link.gate->epoch && !trace_link.is_over &&
        !(trace_link.memory->facts & CALLS_DOTNET_HOOKED))
        own_maps_visit(look_at_mapping, NULL);
}
