#include "process/import_roots.h"

#include "base/system.h"
#include "process/root.h"
#include "profile/python_paths.h"

#include <errno.h>

enum {
    /* A recorder may run for months. Files in further folders count for the folder's name. */
    FOLDERS_MAX = 2048,
};

static bool is_file(const struct root *root, const char *path)
{
    AUTO_CLOSE int file = root_open(root, path);
    return file >= 0;
}

static bool is_package(const struct root *root, const char *path, size_t size)
{
    AUTO_FREE char *marker = format_string("%.*s/__init__.py", (int)size, path);
    return size && is_file(root, marker);
}

/* Folders are given by the size of their part of the path. 0 is the top. */
static size_t folder_above(const char *path, size_t size)
{
    const char *slash = memrchr(path, '/', size);
    return slash ? (size_t)(slash - path) : 0;
}

/* A folder without an __init__.py that lies right inside a package is part of it. */
static size_t folder_above_package(const struct root *root, const char *path)
{
    size_t size = strlen(path);
    if (!is_package(root, path, size) && is_package(root, path, folder_above(path, size)))
        size = folder_above(path, size);
    while (is_package(root, path, size))
        size = folder_above(path, size);
    return size;
}

/* Cuts a folder's path to its import root. False if it is not there. */
static bool cut_to_import_root(const struct root *root, char *path)
{
    if (is_file(root, path))
        return true;
    if (errno == EINVAL) {
        path[folder_above_package(root, path)] = '\0';
        return true;
    }
    /* A part of the path is an archive, as that of a zip application without an ending. */
    while (errno == ENOTDIR && *path) {
        path[folder_above(path, strlen(path))] = '\0';
        if (is_file(root, path))
            return true;
    }
    return false;
}

/* A process that is gone is taken to have had our view of the files. */
static void look_at(struct import_root_finder *finder, const char *path, int32_t pid)
{
    size_t known = finder->folders.strings.count;
    size_t size = folder_above(path, strlen(path));
    if (!size || *path == '<' || known == FOLDERS_MAX || python_path_of(path).module)
        return;
    AUTO_FREE char *folder = copy_string(string_pool_add(&finder->folders, path, size));
    if (finder->folders.strings.count == known)
        return;
    bool is_absolute = *path == '/';
    struct root *root = (is_absolute ? root_of_process(pid) : root_of_working_folder(pid))
                            ?: root_of_folder(is_absolute ? "/" : ".");
    if (root && cut_to_import_root(root, folder) && (*folder || is_absolute))
        profile_add_property(finder->profile, PROPERTY_IMPORT_ROOT, folder);
    root_release(root);
}

/* Definitions come just before the first event that uses them. */
static void look_at_new_code(struct import_root_finder *finder, int32_t pid)
{
    const struct profile *profile = finder->profile;
    if (finder->generation != profile->generation)
        finder->function_count = finder->module_count = 0;
    finder->generation = profile->generation;
    while (finder->function_count < profile->functions.count) {
        const struct function *function = &profile->functions.items[finder->function_count++];
        if (function->kind == CODE_PYTHON)
            look_at(finder, function->file, pid);
    }
    while (finder->module_count < profile->modules.count) {
        const char *path = profile->modules.items[finder->module_count++].path;
        if (is_python_extension(path))
            look_at(finder, path, pid);
    }
}

static bool watch(struct sink *sink, const struct event *event, struct error *error)
{
    struct import_root_finder *finder = CONTAINER_OF(sink, struct import_root_finder, sink);
    const struct profile *profile = finder->profile;
    if (event->thread && (finder->function_count != profile->functions.count ||
                          finder->module_count != profile->modules.count ||
                          finder->generation != profile->generation))
        look_at_new_code(finder, process_of_thread(profile, event->thread)->pid);
    return finder->next->accept(finder->next, event, error);
}

void import_root_finder_init(struct import_root_finder *finder, struct profile *profile,
                             struct sink **chain)
{
    *finder = (struct import_root_finder){.sink.accept = watch, .next = *chain, .profile = profile};
    *chain = &finder->sink;
}

void import_root_finder_free(struct import_root_finder *finder)
{
    string_pool_free(&finder->folders);
}
