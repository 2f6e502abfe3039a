#include "resolve/offline/build_id_cache.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Takes the path, and gives it back if it leads to a file. */
static char *if_file(char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return path;
    free(path);
    return NULL;
}

/* An entry is a folder. In an old cache it is the file itself. */
static char *find_in(const char *parent, const char *folder, const char *build_id, const char *kind)
{
    if (!parent || !*parent)
        return NULL;
    AUTO_FREE char *entry =
        format_string("%s%s/.build-id/%.2s/%s", parent, folder, build_id, build_id + 2);
    char *path = if_file(format_string("%s/%s", entry, kind));
    return path ? path : if_file(TAKE(entry));
}

char *build_id_cache_find(const char *symfs, const char *build_id, const char *kind)
{
    if (strlen(build_id) <= 2)
        return NULL;
    char *path = find_in(symfs, "/.debug", build_id, kind);
    if (!path)
        path = find_in(getenv("PERF_BUILDID_DIR"), "", build_id, kind);
    return path ? path : find_in(getenv("HOME"), "/.debug", build_id, kind);
}
