/* Stands in front of the functions that take code away: dlclose(), and those that end a process. */
#include "sampler/base/libc.h"
#include "sampler/session/session.h"

#include <dlfcn.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

EXPORTED int dlclose(void *handle)
{
    session_before_unload();
    int result = real_functions()->dlclose(handle);
    session_after_unload();
    return result;
}

EXPORTED void _exit(int status)
{
    session_before_exit();
    real_functions()->exit(status);
    __builtin_unreachable();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((destructor)) static void settle_at_exit(void)
{
    session_before_exit();
}
