#include "symbols/dwarf/walk.h"

void dwarf_walk_start(struct dwarf_walk *walk, const Dwarf_Die *root)
{
    entry_reader_start(&walk->reader, root);
    walk->layout = entry_reader_next(&walk->reader, &walk->entry);
    walk->depth = 0;
    walk->row = NO_ROW;
    walk->descend = true;
}

bool dwarf_walk_next(struct dwarf_walk *walk)
{
    if (!walk->layout)
        return false;
    if (walk->layout->has_children && walk->descend && walk->depth + 1 < DWARF_DEPTH_MAX)
        walk->rows[walk->depth++] = walk->row;
    else if (walk->layout->has_children)
        entry_reader_skip_children(&walk->reader, walk->layout);
    for (; walk->depth > 0; walk->depth--) {
        walk->layout = entry_reader_next(&walk->reader, &walk->entry);
        if (walk->layout) {
            walk->row = walk->rows[walk->depth - 1];
            walk->descend = false;
            return true;
        }
    }
    walk->layout = NULL;
    return false;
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
