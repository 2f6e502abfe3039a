#include "profile/python_paths.h"

#include "base/system.h"

#include <ctype.h>

#define FROZEN "<frozen "

/* One folder or archive in a path. */
struct part {
    const char *start;
    size_t size;
};

static inline bool is_named(struct part part, const char *name)
{
    return part.size == strlen(name) && memcmp(part.start, name, strlen(name)) == 0;
}

static inline bool has_ending(struct part part, const char *ending)
{
    return part.size > strlen(ending) &&
           memcmp(part.start + part.size - strlen(ending), ending, strlen(ending)) == 0;
}

/* "python3.13t", or the archive "python313.zip" */
static bool is_versioned_library(struct part part, struct part above)
{
    if (!is_named((struct part){part.start, min_u64(part.size, strlen("python3"))}, "python3"))
        return false;
    const char *version = part.start + strlen("python3");
    if (has_ending(part, ".zip"))
        return isdigit((unsigned char)*version);
    return (is_named(above, "lib") || is_named(above, "lib64")) && *version == '.' &&
           isdigit((unsigned char)version[1]);
}

/* The last mark counts, since packages lie in the standard library, and inside other packages. */
struct python_path python_path_of(const char *path)
{
    if (*path == *FROZEN && starts_with(path, FROZEN))
        return (struct python_path){PYTHON_STANDARD, path + strlen(FROZEN)};
    struct python_path found = {PYTHON_ELSEWHERE, NULL};
    struct part above = {"", 0};
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        struct part part = {path, (size_t)(slash - path)};
        if (is_named(part, "site-packages") || is_named(part, "dist-packages") ||
            has_ending(part, ".egg") || has_ending(part, ".whl"))
            found = (struct python_path){PYTHON_INSTALLED, slash + 1};
        else if (is_versioned_library(part, above) || is_named(part, "lib-dynload"))
            found = (struct python_path){PYTHON_STANDARD, slash + 1};
        else if (has_ending(part, ".zip") || has_ending(part, ".pyz") || has_ending(part, ".pex"))
            found.module = slash + 1;
        above = part;
    }
    return found;
}

const char *python_module_in(const struct profile *profile, const char *path)
{
    const char *module = python_path_of(path).module;
    if (module)
        return module;
    property_for_each (root, profile, PROPERTY_IMPORT_ROOT) {
        size_t size = strlen(root->value);
        if (starts_with(path, root->value) && path[size] == '/' &&
            (!module || path + size >= module))
            module = path + size + 1;
    }
    return module;
}

bool is_python_extension(const char *path)
{
    return strstr(base_name(path), ".cpython-") || ends_with(path, ".abi3.so");
}
