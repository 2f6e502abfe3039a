/* Acts on CPUPROFILE as the library is loaded. */
#include "gperftools/profiler.h"
#include "gperftools/toggle.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USE_PID "CPUPROFILE_USE_PID"

enum {
    HIGH_BIT = 0x80,
    UTF8_TAG_BITS = 0xc0,
};

static bool is_true(const char *text)
{
    return text && strchr("1tTyY", *text);
}

/* Older versions of gperftools tell children by this bit. A name in UTF-8 may have it anyway. */
static bool is_marked_by_parent(const char *name)
{
    return name[0] & HIGH_BIT && (name[1] & UTF8_TAG_BITS) != HIGH_BIT;
}

/* The C library's own: that of a shell, which comes first, does not work before its main(). */
static void tell_children(void)
{
    __typeof__(setenv) *set = dlsym(RTLD_NEXT, "setenv");
    (set ? set : setenv)(USE_PID, "1", true);
}

static void choose_name(const char *given, char name[PATH_MAX])
{
    bool marked = is_marked_by_parent(given);
    if (marked || is_true(secure_getenv(USE_PID)))
        snprintf(name, PATH_MAX, "%s_%d", given, getpid());
    else
        snprintf(name, PATH_MAX, "%s", given);
    if (marked)
        name[0] &= HIGH_BIT - 1;
    tell_children();
}

/* secure_getenv() keeps a setuid program from writing where its caller says. */
__attribute__((constructor)) static void start_from_environment(void)
{
    const char *given = secure_getenv("CPUPROFILE");
    if (!given || !*given)
        return;
    int saved = errno;
    static char name[PATH_MAX];
    choose_name(given, name);
    const char *signal_number = secure_getenv("CPUPROFILESIGNAL");
    if (signal_number)
        toggle_install(signal_number, name);
    else
        ProfilerStart(name);
    errno = saved;
}
