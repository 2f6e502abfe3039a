/*
 * Split DWARF (-gsplit-dwarf). The binary keeps only a skeleton of each unit, with its lines and
 * addresses. The functions are in a split unit, in a .dwo file or in a .dwp package of many.
 *
 * libdw would open any path that the binary names, and reads packages only from version 0.191 on.
 * So we find each split unit ourselves, and give libdw just that unit's share of the sections.
 */
#pragma once

#include "symbols/dwarf/file.h"
#include "symbols/dwarf/range_list.h"

/* Set the first two, which are borrowed, and zero the rest. */
struct split_finder {
    const struct binary *binary;
    struct dwarf_file *skeletons; /* of that binary, or of its debug file */
    VECTOR(struct dwarf_file *) packages;
    bool has_looked_for_packages;
};

/* After its units. */
void split_finder_free(struct split_finder *finder);

struct split_unit {
    uint64_t id;
    struct dwarf_file *file; /* it is read from there, in place */
    bool owns_file;
    struct shell *shell;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die entry;
    struct cursor info;
    struct range_lists ranges;
    uint64_t base_address;
};

/* The file that the compiler wrote it to, or NULL if this is no skeleton. */
const char *split_unit_name(Dwarf_Die *skeleton);
/* NULL unless this is a skeleton, and a file has the split unit with its id. */
struct split_unit *split_unit_open(struct split_finder *finder, Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *unit);

/* As dwarf_ranges(), which would need libdw's own link to the skeleton. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t next,
                            Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
