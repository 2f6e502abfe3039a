#include "symbols/dwarf/walk.h"

void dwarf_walk_start(struct dwarf_walk *walk, const Dwarf_Die *root)
{
    walk->path[0] = *root;
    walk->entry = walk->path;
    walk->depth = 0;
    walk->row = NO_ROW;
    walk->descend = true;
}

static bool advance(struct dwarf_walk *walk)
{
    if (walk->descend && walk->depth + 1 < DWARF_DEPTH_MAX &&
        dwarf_child(walk->entry, walk->entry + 1) == 0) {
        walk->rows[walk->depth++] = walk->row;
        return true;
    }
    for (; walk->depth > 0; walk->depth--)
        if (dwarf_siblingof(&walk->path[walk->depth], &walk->path[walk->depth]) == 0)
            return true;
    return false;
}

bool dwarf_walk_next(struct dwarf_walk *walk)
{
    uintptr_t previous = (uintptr_t)walk->entry->addr;
    if (!advance(walk))
        return false;
    walk->entry = &walk->path[walk->depth];
    walk->row = walk->rows[walk->depth - 1];
    walk->descend = false;
    /* A false sibling link could lead back into children that were visited. */
    return (uintptr_t)walk->entry->addr > previous;
}

bool dwarf_pass_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Off *entry)
{
    Dwarf_Off start = *offset;
    size_t header_size = 0;
    bool is_there = dwarf_nextcu(dwarf, start, offset, &header_size, NULL, NULL, NULL) == 0;
    *entry = start + header_size;
    return is_there && *offset > start;
}

bool dwarf_take_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Die *unit)
{
    for (Dwarf_Off entry; dwarf_pass_unit(dwarf, offset, &entry);)
        if (dwarf_offdie(dwarf, entry, unit))
            return true;
    return false;
}

uint32_t dwarf_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}

const char *dwarf_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}
