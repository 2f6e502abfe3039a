#include "sources/target/carried_library.h"

#include "base/hash.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REMEDY "Set TMPDIR to another folder, or use --sampler perf."

/* The assembler reads the file. cmake/static.cmake makes it, and says where it is. */
#if STACKWELL_STATIC
#define CONTENTS ".incbin \"" CARRIED_FILE "\"\n"
#else
#define CONTENTS ""
#endif
__asm__(".pushsection .rodata\ncarried_start:\n" CONTENTS "carried_end:\n.popsection");
extern const char carried_start[] __attribute__((visibility("hidden")));
extern const char carried_end[] __attribute__((visibility("hidden")));

/* Whoever could write to it would have code run in the target. */
static bool make_own_folder(const char *path, struct error *error)
{
    struct stat status;
    struct statvfs system;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return fail_errno(error, REMEDY, "cannot make %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 022)
        return fail(error, REMEDY, "%s is not a folder of this user alone", path);
    if (statvfs(path, &system) == 0 && system.f_flag & ST_NOEXEC)
        return fail(error, REMEDY, "%s is mounted noexec, so no library loads from it", path);
    return chmod(path, 0755) == 0 || fail_errno(error, REMEDY, "cannot open %s to others", path);
}

/* By rename, since another recording's targets may have it mapped. */
static bool replace_file(const char *path, size_t size, struct error *error)
{
    AUTO_FREE char *temporary = format_string("%s.XXXXXX", path);
    AUTO_CLOSE int file = mkostemp(temporary, O_CLOEXEC);
    if (file >= 0 && write_all(file, carried_start, size) && fchmod(file, 0644) == 0 &&
        rename(temporary, path) == 0)
        return true;
    fail_errno(error, REMEDY, "cannot write %s", path);
    unlink(temporary);
    return false;
}

/* The file stays, because the command's descendants can outlive us and still preload it. */
char *carried_library_unpack(const char *name, struct error *error)
{
    size_t size = (uintptr_t)carried_end - (uintptr_t)carried_start;
    AUTO_FREE char *parent = realpath(temporary_folder(), NULL);
    AUTO_FREE char *folder =
        format_string("%s/stackwell-%u-%016" PRIx64, parent ? parent : temporary_folder(),
                      geteuid(), hash_bytes(carried_start, size));
    AUTO_FREE char *path = format_string("%s/%s", folder, name);
    if (strchr(path, ':')) {
        fail(error, REMEDY, "%s cannot be preloaded from a path with a colon", path);
        return NULL;
    }
    return make_own_folder(folder, error) && replace_file(path, size, error) ? TAKE(path) : NULL;
}
