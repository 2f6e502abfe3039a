/*
 * The paths of source files and the lines of addresses, as DWARF gives them. Paths are only text:
 * nothing here opens one.
 */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"
#include "symbols/dwarf/file.h"
#include "symbols/dwarf/line_table.h"

/* Set `pool` and `file`, which are borrowed, and zero the rest. */
struct source_paths {
    struct string_pool *pool;
    struct dwarf_file *file;
    struct line_sections sections[2]; /* of the file and of its supplement */
    struct map tables[2];             /* likewise, by offset */
};

void source_paths_free(struct source_paths *paths);

/*
 * Joins a path to the folder of the compilation unless it is absolute, and takes out "." and "..".
 * Either may be NULL; no path gives "".
 */
const char *source_path_join(struct string_pool *pool, const char *folder, const char *path);
/* The line at an address of a unit, or 0. Only with a line is `*path` set. */
uint32_t source_line_at(struct source_paths *paths, Dwarf_Die *unit, uint64_t address,
                        const char **path);
/*
 * The file that an attribute such as DW_AT_decl_file means, or "". It may be NULL.
 * A split unit's files are listed by its `skeleton`, which is NULL for any other.
 */
const char *source_path_of_attribute(struct source_paths *paths, Dwarf_Attribute *attribute,
                                     const Dwarf_Die *skeleton);
