#include "symbols/dwarf/unit_ranges.h"

/* Steps over one list. False if it is malformed, or of a kind that no compiler writes. */
static bool take_list(struct cursor *section, uint64_t *unit_offset, struct unit_range_list *list)
{
    size_t start = section->position;
    uint64_t size = cursor_u32(section);
    size_t offset_size = size == UINT32_MAX ? 8 : 4;
    struct cursor bytes = cursor_slice(section, size == UINT32_MAX ? cursor_u64(section) : size);
    uint16_t version = cursor_u16(&bytes);
    *unit_offset = cursor_unsigned(&bytes, offset_size);
    size_t address_size = cursor_u8(&bytes);
    uint8_t segment_size = cursor_u8(&bytes);
    if (version != 2 || segment_size || (address_size != 4 && address_size != 8))
        return false;
    size_t header_size = section->position - start - cursor_remaining(&bytes);
    cursor_bytes(&bytes, -header_size % (2 * address_size));
    *list = (struct unit_range_list){bytes, address_size};
    return !bytes.failed;
}

struct unit_ranges unit_ranges_read(struct dwarf_file *file)
{
    struct unit_ranges ranges = {.section = dwarf_file_last_section(file, "aranges")};
    for (struct cursor rest = ranges.section; cursor_remaining(&rest);) {
        size_t position = rest.position;
        uint64_t unit_offset;
        struct unit_range_list list;
        size_t known = ranges.lists.count;
        if (take_list(&rest, &unit_offset, &list))
            map_insert(&ranges.lists, unit_offset)->number = position;
        if (ranges.lists.count == known) { /* a list is damaged, or two claim one unit */
            map_free(&ranges.lists);
            break;
        }
    }
    return ranges;
}

void unit_ranges_free(struct unit_ranges *ranges)
{
    map_free(&ranges->lists);
}

bool unit_ranges_find(const struct unit_ranges *ranges, uint64_t unit_offset,
                      struct unit_range_list *list)
{
    const union map_value *position = map_find(&ranges->lists, unit_offset);
    if (!position)
        return false;
    struct cursor rest = cursor_at(&ranges->section, position->number);
    return take_list(&rest, &unit_offset, list);
}

/* Two zeros end a list, but a linker also leaves them for discarded code. So its size decides. */
bool unit_ranges_next(struct unit_range_list *list, struct span *span)
{
    span->start = cursor_unsigned(&list->pairs, list->address_size);
    span->end = span->start + cursor_unsigned(&list->pairs, list->address_size);
    return !list->pairs.failed;
}
