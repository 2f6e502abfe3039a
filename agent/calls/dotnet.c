/* .NET says nothing if it does not load a profiler, and a short run is over before anyone looks. */
#include "abi/coreclr.h"
#include "calls/link.h"

#include <stdio.h>
#include <stdlib.h>

__attribute__((destructor)) static void look_for_dotnet(void)
{
    if (!trace_link.gate->epoch || trace_link.is_over ||
        (trace_link.memory->facts & CALLS_DOTNET_HOOKED))
        return;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, maps) > 0;)
        if (coreclr_is_mapped_by(line))
            trace_link.memory->facts |= CALLS_DOTNET_SEEN;
    free(line);
    fclose(maps);
}
