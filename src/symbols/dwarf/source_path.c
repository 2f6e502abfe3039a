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
    /* Some paths have the folder before them already, which shows only if it is relative. */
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

/* Several units can share one. */
struct unit_table {
    struct line_table lines;
    const char *folder; /* of the compilation, in the first of them, which `joined` is for */
    text_list joined;   /* by file; NULL until it is needed */
};

void source_paths_free(struct source_paths *paths)
{
    for (size_t i = 0; i < COUNT_OF(paths->tables); i++) {
        map_for_each (entry, &paths->tables[i]) {
            struct unit_table *table = entry->value.pointer;
            line_table_free(&table->lines);
            vector_free(&table->joined);
        }
        map_free_with_values(&paths->tables[i]);
    }
}

static struct line_sections sections_of(struct dwarf_file *file)
{
    return (struct line_sections){dwarf_file_last_section(file, "line"),
                                  dwarf_file_last_section(file, "line_str"),
                                  dwarf_file_last_section(file, "str")};
}

/* NULL if the unit has none. */
static struct unit_table *table_of(struct source_paths *paths, Dwarf_Die *unit)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
    bool is_in_supplement = dwarf != paths->file->dwarf;
    struct dwarf_file *file = is_in_supplement ? paths->file->supplement : paths->file;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!file || file->dwarf != dwarf ||
        dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return NULL;
    struct map *tables = &paths->tables[is_in_supplement];
    struct line_sections *sections = &paths->sections[is_in_supplement];
    if (!tables->count)
        *sections = sections_of(file);
    union map_value *known = map_insert(tables, offset);
    if (known->pointer)
        return known->pointer;
    struct unit_table table = {line_table_read(sections, offset),
                               .folder = dwarf_text(unit, DW_AT_comp_dir)};
    if (table.lines.folders.count && !table.lines.folders.items[0])
        table.lines.folders.items[0] = table.folder;
    return known->pointer = copy_bytes(&table, sizeof table);
}

static const char *join_file(struct string_pool *pool, const struct line_table *table,
                             const struct line_file *file, const char *compilation)
{
    if (!file->name || file->folder >= table->folders.count)
        return "";
    const char *folder = table->folders.items[file->folder];
    if (!folder || file->name[0] == '/')
        return source_path_join(pool, compilation, file->name);
    AUTO_FREE char *path = format_string("%.*s/%.*s", PATH_MAX, folder, PATH_MAX, file->name);
    return source_path_join(pool, compilation, path);
}

static const char *path_in(struct source_paths *paths, struct unit_table *table, Dwarf_Die *unit,
                           uint64_t file)
{
    if (file >= table->lines.files.count)
        return "";
    const char *folder = dwarf_text(unit, DW_AT_comp_dir);
    const struct line_file *listed = &table->lines.files.items[file];
    if (folder != table->folder)
        return join_file(paths->pool, &table->lines, listed, folder);
    vector_resize(&table->joined, table->lines.files.count);
    const char **joined = &table->joined.items[file];
    return *joined = *joined ?: join_file(paths->pool, &table->lines, listed, folder);
}

uint32_t source_line_at(struct source_paths *paths, Dwarf_Die *unit, uint64_t address,
                        const char **path)
{
    struct unit_table *table = table_of(paths, unit);
    struct line_row row = table ? line_table_find(&table->lines, address) : (struct line_row){0};
    if (!row.line || row.line > INT32_MAX)
        return 0;
    *path = path_in(paths, table, unit, row.file);
    return row.line;
}

const char *source_path_of_attribute(struct source_paths *paths, Dwarf_Attribute *attribute,
                                     const Dwarf_Die *skeleton)
{
    /* The number counts in the attribute's unit, which after LTO or dwz is not that of the code. */
    Dwarf_Word index;
    Dwarf_Die unit;
    if (!attribute || dwarf_formudata(attribute, &index) != 0 ||
        !dwarf_cu_die(skeleton ? skeleton->cu : attribute->cu, &unit, NULL, NULL, NULL, NULL, NULL,
                      NULL))
        return "";
    struct unit_table *table = table_of(paths, &unit);
    return table ? path_in(paths, table, &unit, index) : "";
}
