#include "sources/events/tracefs.h"

#include "base/system.h"
#include "perf/tracepoint_format.h"

#include <errno.h>
#include <glob.h>
#include <mntent.h>
#include <unistd.h>

/* The first place where tracefs is mounted, or NULL. The caller frees it. */
static char *mount_point(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    char *under_debugfs = NULL;
    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, "tracefs") == 0)
            found = copy_string(mount->mnt_dir);
        else if (strcmp(mount->mnt_type, "debugfs") == 0 && !under_debugfs)
            under_debugfs = format_string("%s/tracing", mount->mnt_dir);
    }
    if (mounts)
        endmntent(mounts);
    if (!found)
        return under_debugfs;
    free(under_debugfs);
    return found;
}

static char *events_folder(const char *pattern, struct error *error)
{
    AUTO_FREE char *mount = mount_point();
    AUTO_FREE char *folder = mount ? format_string("%s/events", mount) : NULL;
    if (folder && access(folder, R_OK | X_OK) == 0)
        return TAKE(folder);
    if (folder && errno == EACCES)
        fail_errno(error, "Tracepoints are for root: run the command with sudo.",
                   "cannot look up %s in %s", pattern, folder);
    else
        fail(error, "Mount it: sudo mount -t tracefs nodev /sys/kernel/tracing",
             "cannot look up the tracepoint %s, because tracefs is not mounted", pattern);
    return NULL;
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
        return fail_errno(error, "Tracepoints are for root: run the command with sudo.",
                          "cannot read %s", path);
    AUTO_FREE char *name = format_string("%.*s", (int)strcspn(system, "/"), system);
    struct tracepoint tracepoint;
    if (!tracepoint_add_type(profile, NULL, name, cursor_over(format.bytes, format.size),
                             (struct tracepoint_machine){.long_size = sizeof(long)},
                             &tracepoint.type, &tracepoint.id))
        return fail(error, "Leave this tracepoint out.", "cannot make sense of %s", path);
    vector_push(found, tracepoint);
    return true;
}

bool tracefs_find(const char *pattern, struct profile *profile, tracepoint_list *found,
                  struct error *error)
{
    AUTO_FREE char *folder = events_folder(pattern, error);
    if (!folder)
        return false;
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
