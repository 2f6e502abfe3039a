#include "symbols/dwarf/source_path.h"

#include "base/system.h"
#include "symbols/dwarf/walk.h"

#include <dwarf.h>
#include <limits.h>

/* `*fixed` is the size of the start that ".." cannot take away: the root, or earlier "..". */
static void add_parts(struct buffer *result, size_t *fixed, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool is_parent = length == 2 && starts_with(path, "..");
        if (length == 0 || (length == 1 && path[0] == '.'))
            continue;
        if (is_parent && result->size > *fixed) {
            result->size--;
            while (result->size > *fixed && result->bytes[result->size - 1] != '/')
                result->size--;
        } else if (!is_parent || *fixed != 1) {
            buffer_add(result, path, length);
            buffer_add_byte(result, '/');
            *fixed = is_parent ? result->size : *fixed;
        }
    }
}

const char *source_path_join(struct string_pool *pool, const char *folder, const char *path)
{
    if (!path || strnlen(path, PATH_MAX) == PATH_MAX)
        return "";
    /* libdw has already put the folder before some paths, which shows only if it is relative. */
    if (!folder || !folder[0] || path[0] == '/' || strnlen(folder, PATH_MAX) == PATH_MAX ||
        (starts_with(path, folder) && path[strlen(folder)] == '/'))
        folder = NULL;
    CLEANUP(buffer_free) struct buffer result = {0};
    if ((folder ? folder : path)[0] == '/')
        buffer_add_byte(&result, '/');
    size_t fixed = result.size;
    if (folder)
        add_parts(&result, &fixed, folder);
    add_parts(&result, &fixed, path);
    return result.size ? string_pool_add(pool, result.bytes, result.size - 1) : "";
}

const char *source_path_in_unit(struct string_pool *pool, Dwarf_Die *unit, const char *path)
{
    return source_path_join(pool, dwarf_text(unit, DW_AT_comp_dir), path);
}

const char *source_path_of_attribute(struct string_pool *pool, Dwarf_Attribute *attribute,
                                     const Dwarf_Die *skeleton)
{
    /* The number counts in the attribute's unit, which after LTO or dwz is not that of the code. */
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (!attribute || dwarf_formudata(attribute, &index) != 0 ||
        !dwarf_cu_die(skeleton ? skeleton->cu : attribute->cu, &unit, NULL, NULL, NULL, NULL, NULL,
                      NULL) ||
        dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count)
        return "";
    const char *path = dwarf_filesrc(files, index, NULL, NULL);
    /* Before DWARF 5, file 0 means none, and libdw calls it "???". */
    return path && strcmp(path, "???") != 0 ? source_path_in_unit(pool, &unit, path) : "";
}
