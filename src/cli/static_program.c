#include "cli/static_program.h"

#include "cli/command.h"

#include <nss.h>

void prepare_static_program(void)
{
    if (!STACKWELL_STATIC)
        return;
    static const char *const databases[] = {"passwd", "group", "initgroups"};
    for (size_t i = 0; i < COUNT_OF(databases); i++)
        __nss_configure_lookup(databases[i], "files");
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        print_warning("this static program cannot load libdebuginfod, so it ignores "
                      "DEBUGINFOD_URLS");
}
