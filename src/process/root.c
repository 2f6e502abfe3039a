#include "process/root.h"

#include "base/hash.h"
#include "base/system.h"
#include "process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

struct root *root_of_folder(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    struct root *root = allocate(1, sizeof *root);
    root->references = 1;
    root->folder = folder;
    /* The mount tells apart a mount namespace that has the same root folder as ours. */
    struct statx theirs = {0};
    struct statx ours;
    root->is_ours = statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
                    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
                    theirs.stx_ino == ours.stx_ino && theirs.stx_mnt_id == ours.stx_mnt_id &&
                    theirs.stx_dev_major == ours.stx_dev_major &&
                    theirs.stx_dev_minor == ours.stx_dev_minor;
    root->fingerprint =
        hash_mix(hash_mix(theirs.stx_dev_major, theirs.stx_dev_minor), theirs.stx_ino) | 1;
    return root;
}

/* Takes the root, which may be NULL. */
static struct root *with_user_of(pid_t pid, struct root *root)
{
    if (!root || geteuid() != 0)
        return root;
    if (!identity_of_process(pid, &root->identity)) {
        root_release(root);
        return NULL;
    }
    root->other_user = root->identity.user != 0;
    return root;
}

struct root *root_of_process(pid_t pid)
{
    return with_user_of(pid, root_of_folder(proc_path(pid, "root").path));
}

struct root *root_of_working_folder(pid_t pid)
{
    return with_user_of(pid, root_of_folder(proc_path(pid, "cwd").path));
}

struct root *root_outside_of(const struct root *root)
{
    struct root *outside = root_of_folder("/");
    if (!outside)
        return NULL;
    outside->other_user = root->other_user;
    outside->identity =
        (struct identity){.user = root->identity.user, .group = root->identity.group};
    vector_for_each (group, &root->identity.groups)
        vector_push(&outside->identity.groups, *group);
    return outside;
}

struct root *root_retain(struct root *root)
{
    if (root)
        root->references++;
    return root;
}

void root_release(struct root *root)
{
    if (!root || --root->references > 0)
        return;
    close(root->folder);
    identity_free(&root->identity);
    free(root);
}

/* Without openat2() a link could lead out of the root, so none is followed, and no "..". */
static int locate_without_links(int folder, const char *path)
{
    AUTO_FREE char *copy = copy_string(path);
    int current = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    char *rest = NULL;
    for (char *part = strtok_r(copy, "/", &rest); part && current >= 0;
         part = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = current;
        errno = EACCES;
        current = strcmp(part, "..") ? openat(parent, part, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    }
    return current;
}

static int locate(const struct root *root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int located = (int)syscall(SYS_openat2, root->folder, path, &how, sizeof how);
    if (located >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
        return located;
    if (root->is_ours && path[0] == '/')
        return open(path, O_PATH | O_CLOEXEC);
    return locate_without_links(root->folder, path);
}

/* Takes a descriptor that was opened with O_PATH. */
static int open_regular(int taken, int flags)
{
    AUTO_CLOSE int located = taken;
    struct stat status;
    if (located < 0 || fstat(located, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    /* O_NONBLOCK, because a lease on the file would otherwise hold us up. */
    return open(descriptor_link(located).path, flags | O_NONBLOCK | O_CLOEXEC);
}

static const struct identity *user_of(const struct root *root)
{
    return root->other_user ? &root->identity : NULL;
}

int root_open(const struct root *root, const char *path)
{
    return root_open_as(root, user_of(root), path);
}

int root_open_as(const struct root *root, const struct identity *identity, const char *path)
{
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(identity);
    return as_user.holds ? open_regular(locate(root, path), O_RDONLY) : -1;
}

int root_open_mapped(const char *link)
{
    return open_regular(open(link, O_PATH | O_CLOEXEC), O_RDONLY);
}

int root_open_link(const struct root *root, const char *link, int flags)
{
    AUTO_CLOSE int located = open(link, O_PATH | O_CLOEXEC);
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(user_of(root));
    return as_user.holds ? open_regular(take_descriptor(&located), flags) : -1;
}

int root_connect(const struct root *root, const char *path)
{
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(user_of(root));
    AUTO_CLOSE int located = as_user.holds ? locate(root, path) : -1;
    if (located < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", descriptor_link(located).path);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return take_descriptor(&connection);
}

static int locate_folder_of(const struct root *root, const char *path)
{
    AUTO_FREE char *above = format_string("%.*s.", (int)(base_name(path) - path), path);
    return locate(root, above);
}

int root_create_library(const struct root *root, const char *path)
{
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(user_of(root));
    AUTO_CLOSE int folder = as_user.holds ? locate_folder_of(root, path) : -1;
    struct statvfs system;
    if (folder < 0 || fstatvfs(folder, &system) != 0)
        return -1;
    errno = EPERM;
    return system.f_flag & ST_NOEXEC
               ? -1
               : openat(folder, base_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
}

void root_remove(const struct root *root, const char *path)
{
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(user_of(root));
    AUTO_CLOSE int folder = as_user.holds ? locate_folder_of(root, path) : -1;
    if (folder >= 0)
        unlinkat(folder, base_name(path), 0);
}

void root_remove_matching(const struct root *root, const char *pattern)
{
    AUTO_IMPERSONATION struct impersonation as_user = impersonate(user_of(root));
    struct dirent **entries = NULL;
    int count = as_user.holds ? scandirat(root->folder, ".", &entries, NULL, NULL) : 0;
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, 0) == 0)
            unlinkat(root->folder, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
}
