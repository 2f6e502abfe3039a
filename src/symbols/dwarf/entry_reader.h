/*
 * Steps through the entries of one DWARF unit, in the order of the file.
 *
 * libdw takes a lock and measures each attribute at every step, which is most of the cost of
 * indexing a unit. Here it is asked once for the layout that an abbreviation stands for.
 */
#pragma once

#include "base/cursor.h"

#include <elfutils/libdw.h>

/* Values of fixed sizes, and then one whose size has to be read. */
struct entry_part {
    uint16_t fixed_size, form;
};

struct entry_layout {
    uint64_t code; /* of the abbreviation; 0 if the layout is only that of one entry */
    Dwarf_Abbrev *abbreviation;
    int tag;
    bool has_children;
    bool has_addresses;   /* DW_AT_low_pc or DW_AT_ranges */
    uint8_t sibling_size; /* of a DW_AT_sibling at its very end, or 0 */
    uint8_t part_count;
    uint16_t rest_size; /* after the parts */
    struct entry_part parts[5];
};

struct entry_reader {
    struct cursor bytes; /* of the unit, with its header */
    Dwarf_CU *unit;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    struct entry_layout layouts[256]; /* a cache, by the low bits of the code */
};

/* Stands before `first`. If its unit is cut short, the cursor has failed. */
void entry_reader_start(struct entry_reader *reader, const Dwarf_Die *first);
/*
 * Steps over one entry, to its first child or else to what follows. Its layout holds until the next
 * step. NULL for the mark that ends a list of children, and once the cursor has failed.
 */
const struct entry_layout *entry_reader_next(struct entry_reader *reader, Dwarf_Die *entry);
/* Steps over all that is below the entry that was just read. */
void entry_reader_skip_children(struct entry_reader *reader, const struct entry_layout *parent);
