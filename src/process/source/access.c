#include "process/source/access.h"

#include "base/system.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define GRANT_REMEDY "If you trust the profile, name its folder with --source-path."

/* Whether the modes of the file, and of each folder above it, let everyone read it. */
static bool is_public(const char *real_path, const struct stat *status)
{
    AUTO_FREE char *path = copy_string(real_path);
    struct stat part;
    if (!(status->st_mode & S_IROTH) || stat(path, &part) != 0 || !same_file(&part, status))
        return false;
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        *slash = '\0';
        if (stat(path, &part) != 0 || !(part.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

/* What these hold depends on who reads them, whatever their modes say. */
static bool is_made_by_kernel(int descriptor)
{
    struct statfs system;
    if (fstatfs(descriptor, &system) != 0)
        return true;
    uint32_t type = (uint32_t)system.f_type;
    return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == DEBUGFS_MAGIC ||
           type == TRACEFS_MAGIC;
}

bool has_source_ending(const char *path)
{
    static const char endings[] =
        " c h i cc cp cpp cxx c++ hh hpp hxx h++ ipp tpp tcc inl inc def src in cu cuh m mm s asm"
        " py pyw pyx pxd pxi cs fs vb razor cshtml rs go zig d nim swift f f77 f90 f95 f03 f08 for"
        " adb ads pas ml hs jl java kt scala js mjs cjs ts rb lua php l y ll yy ";
    const char *dot = strrchr(base_name(path), '.');
    AUTO_FREE char *word = format_string(" %s ", dot ? dot + 1 : "");
    return dot && !strchr(dot, ' ') && strcasestr(endings, word);
}

/* It goes by the file's real name, since anyone can give a link another. */
static bool looks_like_source(int descriptor, const char *real_path)
{
    char start[2];
    return has_source_ending(real_path) ||
           (pread(descriptor, start, sizeof start, 0) == sizeof start &&
            memcmp(start, "#!", sizeof start) == 0);
}

/* Those of C++, and of some libraries, have no ending. */
static bool is_system_header(const char *real_path)
{
    return strstr(real_path, "/include/") && !strchr(base_name(real_path), '.');
}

/* Only root can ask the kernel on behalf of another user. */
static bool may_read(const struct identity *identity, const struct root *root, const char *path,
                     const struct stat *status)
{
    if (identity->user == 0 || identity->user == geteuid())
        return true;
    if (geteuid() != 0)
        return status->st_uid == identity->user;
    AUTO_CLOSE int theirs = root_open_as(root, identity, path);
    struct stat seen;
    return theirs >= 0 && fstat(theirs, &seen) == 0 && same_file(&seen, status);
}

static bool check(int descriptor, const struct root *root, const struct audience *audience,
                  const char *path, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || is_made_by_kernel(descriptor))
        return fail(error, NULL, "%s is not a source file", path);
    struct link_target real = read_link(descriptor_link(descriptor).path);
    if (is_public(real.path, &status))
        return !audience->only_source_code || looks_like_source(descriptor, real.path) ||
               is_system_header(real.path) ||
               fail(error, NULL, "%s does not look like source code", path);
    if (!looks_like_source(descriptor, real.path))
        return fail(error, NULL, "%s is private and does not look like source code", path);
    if (audience->is_anyone)
        return fail(error, GRANT_REMEDY,
                    "%s is private, and the profile does not show that its process could read it",
                    path);
    vector_for_each (member, &audience->members)
        if (!may_read(*member, root, path, &status))
            return fail(error, GRANT_REMEDY, "%s is named by user %u, who may not read it", path,
                        (*member)->user);
    return true;
}

int source_open(const struct root *root, const struct audience *audience, const char *path,
                struct error *error)
{
    AUTO_CLOSE int descriptor = root_open(root, path);
    if (descriptor >= 0)
        return check(descriptor, root, audience, path, error) ? take_descriptor(&descriptor) : -1;
    if (errno == EINVAL) {
        fail(error, NULL, "%s is not a regular file", path);
        return -1;
    }
    errno = errno == ENOTDIR ? ENOENT : errno;
    fail_errno(error, "If a copy is elsewhere, name its folder with --source-path.",
               "cannot open %s", path);
    return -1;
}
