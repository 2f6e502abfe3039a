/* .debug_aranges, which tells where the code of a unit is without a look into that unit. */
#pragma once

#include "base/map.h"
#include "symbols/dwarf/file.h"

struct unit_ranges {
    struct cursor section;
    struct map lists; /* the position of each, by the offset of its unit */
};

/* The ranges of one unit that are still to be taken. */
struct unit_range_list {
    struct cursor pairs;
    size_t address_size;
};

/* It borrows the file's section. */
struct unit_ranges unit_ranges_read(struct dwarf_file *file);
void unit_ranges_free(struct unit_ranges *ranges);

/* False if the unit is not listed, as those of clang and Go are not. */
bool unit_ranges_find(const struct unit_ranges *ranges, uint64_t unit_offset,
                      struct unit_range_list *list);
/* Sets the span's start and end. False if there is no more. */
bool unit_ranges_next(struct unit_range_list *list, struct span *span);
