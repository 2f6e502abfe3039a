/* The paths of source files, as DWARF gives them. They are only text: nothing here opens one. */
#pragma once

#include "base/string_pool.h"

#include <elfutils/libdw.h>

/*
 * Joins a path to the folder of the compilation unless it is absolute, and takes out "." and "..".
 * Either may be NULL; no path gives "".
 */
const char *source_path_join(struct string_pool *pool, const char *folder, const char *path);
/* The same, for a path in the line table of a unit. */
const char *source_path_in_unit(struct string_pool *pool, Dwarf_Die *unit, const char *path);
/*
 * The file that an attribute such as DW_AT_decl_file means, or "". It may be NULL.
 * A split unit's files are listed by its `skeleton`, which is NULL for any other.
 */
const char *source_path_of_attribute(struct string_pool *pool, Dwarf_Attribute *attribute,
                                     const Dwarf_Die *skeleton);
