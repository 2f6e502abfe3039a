/* The index of a DWARF package (.dwp), which says where each split unit has its part of a section.
 */
#pragma once

#include "base/cursor.h"

/* A unit's share of the sections of a .dwo or .dwp file. */
struct split_sections {
    struct cursor info, abbreviations, string_offsets, range_lists;
};

/*
 * Narrows whole sections to the share of the unit with this id. `index` is .debug_cu_index, of
 * DWARF 5 or of GNU's extension to DWARF 4. False if the package does not have that unit.
 */
bool dwarf_package_narrow(struct cursor index, uint64_t id, struct split_sections *sections);
