/* Lets runtimes define their functions, and forgets those of a library that is unloaded. */
#include "calls/session/functions.h"
#include "calls/session/join.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

/* Afterwards the next library can get the very same addresses. */
EXPORTED int dlclose(void *handle)
{
    static int (*real)(void *);
    if (!real)
        real = find_real("dlclose");
    int result = real(handle);
    int saved = errno;
    if (trace_link.memory && trace_link.memory->function_count > 1 && link_check())
        functions_retire_unloaded();
    errno = saved;
    return result;
}

bool stackwell_calls_are_chosen(void)
{
    return link_check() && trace_link.patterns;
}

static bool is_chosen(const char *whole_name, const char *origin)
{
    const char *separator = strstr(whole_name, CALLS_NAME_SEPARATOR);
    const char *name =
        separator
            ? strndupa(whole_name, up_to((uint32_t)(separator - whole_name), CALLS_STRING_MAX))
            : whole_name;
    const char *slash = strrchr(origin, '/');
    for (const char *pattern = trace_link.patterns; *pattern; pattern += strlen(pattern) + 1)
        if (fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, origin, 0) == 0 ||
            (slash && fnmatch(pattern, slash + 1, 0) == 0))
            return true;
    return false;
}

bool stackwell_calls_are_wanted(const char *name, const char *origin)
{
    int saved = errno;
    bool wanted = link_check() && (!trace_link.patterns || is_chosen(name, origin));
    errno = saved;
    return wanted;
}

uint32_t stackwell_calls_define(enum hook_kind kind, const char *name, const char *origin,
                                uint32_t line)
{
    return stackwell_calls_are_wanted(name, origin) ? function_define(kind, name, origin, line) : 0;
}

/* Two threads may both add one name. */
void stackwell_calls_omit(enum calls_omission reason, const char *name)
{
    struct omitted_functions *omitted = &trace_link.memory->omitted[reason];
    for (uint32_t i = 0; i < up_to(omitted->count, CALLS_OMITTED_NAMES); i++)
        if (strncmp(omitted->names[i], name, sizeof *omitted->names - 1) == 0)
            return;
    uint32_t position = omitted->count++;
    if (position < CALLS_OMITTED_NAMES)
        memcpy(omitted->names[position], name, strnlen(name, sizeof *omitted->names - 1));
}
