#include "sources/events/tracefs.h"

#include "base/seccomp_probe.h"
#include "base/system.h"
#include "perf/tracepoint_format.h"
#include "sources/events/own_rights.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEEDS_ROOT "Tracepoints are for root: run the command with sudo."

/* A folder in the first mount of this type where it can be read. -1 sets errno. */
static int open_in_mount(const char *type, const char *name)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    int folder = -1;
    int cause = ENOENT;
    for (const struct mntent *mount; mounts && folder < 0 && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, type) != 0)
            continue;
        AUTO_FREE char *path = format_string("%s/%s", mount->mnt_dir, name);
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        cause = errno;
    }
    if (mounts)
        endmntent(mounts);
    errno = cause;
    return folder;
}

/* A mount that is attached nowhere, and so is in no namespace. It ends with its descriptor. */
static int mount_privately(void)
{
    AUTO_CLOSE int context =
        seccomp_spares(SYS_fsopen) ? (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC) : -1;
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* debugfs comes last, since a look into it mounts tracefs there for everyone. */
static int open_events_folder(const char *pattern, struct error *error)
{
    int folder = open_in_mount("tracefs", "events");
    if (folder >= 0)
        return folder;
    AUTO_CLOSE int mount = mount_privately();
    bool is_built_in = mount >= 0 || errno != ENODEV;
    folder = mount >= 0 ? openat(mount, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                        : open_in_mount("debugfs", "tracing/events");
    if (folder >= 0)
        return folder;
    if (!is_built_in)
        fail(error, "It needs to be built with CONFIG_EVENT_TRACING.",
             "this kernel has no tracefs");
    else if (mount >= 0)
        fail(error, LOCKDOWN_REMEDY, "tracefs has no events, as under the kernel's lockdown");
    else if (geteuid())
        fail(error, NEEDS_ROOT, "not permitted to look up %s in tracefs", pattern);
    else
        fail(error,
             "In a container, add the capability SYS_ADMIN, or give docker run: -v "
             "/sys/kernel/tracing:/sys/kernel/tracing:ro",
             "cannot look up %s: tracefs is not mounted, and we may not mount it", pattern);
    return -1;
}

/* `path` is FOLDER/SYSTEM/NAME/format, and `system` points into it. */
static bool add_tracepoint(const char *path, const char *system, struct profile *profile,
                           tracepoint_list *found, struct error *error)
{
    /* These are the function tracer's own records, which perf events do not deliver. */
    if (starts_with(system, "ftrace/"))
        return true;
    CLEANUP(buffer_free) struct buffer format = {0};
    if (!read_file(path, &format))
        return errno == EPERM
                   ? fail(error, LOCKDOWN_REMEDY, "the kernel's lockdown keeps us out of tracefs")
                   : fail_errno(error, NEEDS_ROOT, "cannot read events/%s in tracefs", system);
    AUTO_FREE char *name = format_string("%.*s", (int)strcspn(system, "/"), system);
    struct tracepoint tracepoint;
    if (!tracepoint_add_type(profile, NULL, name, cursor_over(format.bytes, format.size),
                             (struct tracepoint_machine){.long_size = sizeof(long)},
                             &tracepoint.type, &tracepoint.id))
        return fail(error, "Leave this tracepoint out.",
                    "cannot make sense of events/%s in tracefs", system);
    vector_push(found, tracepoint);
    return true;
}

bool tracefs_find(const char *pattern, struct profile *profile, tracepoint_list *found,
                  struct error *error)
{
    AUTO_CLOSE int events = open_events_folder(pattern, error);
    if (events < 0)
        return false;
    struct descriptor_link link = descriptor_link(events);
    const char *folder = link.path;
    int system_length = (int)strcspn(pattern, ":");
    AUTO_FREE char *paths = format_string("%s/%.*s/%s/format", folder, system_length, pattern,
                                          pattern + system_length + 1);
    CLEANUP(globfree) glob_t matches = {0};
    glob(paths, 0, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        if (!add_tracepoint(path, path + strlen(folder) + 1, profile, found, error))
            return false;
    }
    return true;
}
