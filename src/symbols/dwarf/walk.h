/*
 * Visits the entries below a DWARF entry, parents before children. Whatever the file says, it
 * visits each at most once and goes no deeper than DWARF_DEPTH_MAX.
 *
 *     struct dwarf_walk walk;
 *     for (dwarf_walk_start(&walk, root); dwarf_walk_next(&walk);)
 *         walk.descend = is_interesting(walk.layout->tag);
 */
#pragma once

#include "symbols/dwarf/entry_reader.h"

enum {
    DWARF_DEPTH_MAX = 512
};

#define NO_ROW UINT32_MAX

struct dwarf_walk {
    Dwarf_Die entry;
    const struct entry_layout *layout; /* of that */
    bool descend;                      /* set by the caller to visit the children of `entry` */
    /* Set by the caller for an entry that it keeps. Until then, that of the nearest one above. */
    uint32_t row;

    size_t depth;
    struct entry_reader reader;
    uint32_t rows[DWARF_DEPTH_MAX];
};

void dwarf_walk_start(struct dwarf_walk *walk, const Dwarf_Die *root);
bool dwarf_walk_next(struct dwarf_walk *walk);

/* Moves `offset` past the unit there, and tells where its first entry is. False at the end. */
bool dwarf_pass_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Off *entry);
/* Gives the first unit from `offset` on, and moves that past it. dwarf_get_units() opens .dwo
 * files. */
bool dwarf_take_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Die *unit);

/* The value of an entry's own attribute, or 0 and NULL. */
uint32_t dwarf_number(Dwarf_Die *entry, unsigned name);
const char *dwarf_text(Dwarf_Die *entry, unsigned name);
