/* DWARF's lists of address ranges: .debug_ranges of version 4, and .debug_rnglists of version 5. */
#pragma once

#include "base/cursor.h"

/* What the lists of one unit are read with. */
struct range_lists {
    struct cursor section;
    struct cursor addresses; /* the unit's part of .debug_addr */
    uint16_t version;
    uint8_t address_size, offset_size;
};

/* Where the list lies that DW_FORM_rnglistx means, in a section with a single header. */
uint64_t range_list_position(const struct range_lists *lists, uint64_t index);
/* Reads the range at `position` and moves on. It may change `base`. False at the end of the list.
 */
bool range_list_next(const struct range_lists *lists, uint64_t *position, uint64_t *base,
                     uint64_t *start, uint64_t *end);
