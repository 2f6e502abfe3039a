#include "sources/events/own_rights.h"

#include "base/system.h"
#include "process/procfs.h"

#include <errno.h>
#include <linux/seccomp.h>

static uint64_t status_field(const char *status, const char *key)
{
    return strtoull(procfs_value(status, key), NULL, 16);
}

struct own_rights own_rights(void)
{
    int cause = errno;
    struct buffer file = {0};
    read_file("/proc/self/status", &file);
    const char *status = buffer_text(&file);
    bool nested = procfs_nested_user_namespace();
    struct own_rights rights = {
        .effective = nested ? 0 : status_field(status, "\nCapEff:"),
        .bounding = nested ? 0 : status_field(status, "\nCapBnd:"),
        .in_user_namespace = nested,
        .has_seccomp_filter = status_field(status, "\nSeccomp:") == SECCOMP_MODE_FILTER,
    };
    buffer_free(&file);
    errno = cause;
    return rights;
}
