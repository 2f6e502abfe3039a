#include "symbols/dwarf/range_list.h"

#include <dwarf.h>

enum {
    /* Compilers put one before a range. */
    BASE_CHANGES_MAX = 16
};

enum entry {
    END_OF_LIST,
    NEW_BASE,
    RANGE,
};

uint64_t range_list_position(const struct range_lists *lists, uint64_t index)
{
    uint64_t header_size = lists->offset_size == 8 ? 20 : 12;
    uint64_t offset = cursor_number_at(&lists->section, header_size + index * lists->offset_size,
                                       lists->offset_size);
    return offset ? header_size + offset : lists->section.size;
}

static enum entry read_pair(const struct range_lists *lists, struct cursor *list, uint64_t *base,
                            uint64_t *start, uint64_t *end)
{
    uint64_t first = cursor_unsigned(list, lists->address_size);
    uint64_t second = cursor_unsigned(list, lists->address_size);
    if (first == (lists->address_size == 4 ? UINT32_MAX : UINT64_MAX)) {
        *base = second;
        return NEW_BASE;
    }
    *start = *base + first;
    *end = *base + second;
    return first || second ? RANGE : END_OF_LIST;
}

static uint64_t take_address(const struct range_lists *lists, struct cursor *list, bool is_index)
{
    return is_index ? cursor_number_at(&lists->addresses, cursor_uleb(list) * lists->address_size,
                                       lists->address_size)
                    : cursor_unsigned(list, lists->address_size);
}

static enum entry read_entry(const struct range_lists *lists, struct cursor *list, uint64_t *base,
                             uint64_t *start, uint64_t *end)
{
    uint8_t kind = cursor_u8(list);
    switch (kind) {
    case DW_RLE_base_addressx:
    case DW_RLE_base_address:
        *base = take_address(lists, list, kind == DW_RLE_base_addressx);
        return NEW_BASE;
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        *start = take_address(lists, list, kind == DW_RLE_startx_endx);
        *end = take_address(lists, list, kind == DW_RLE_startx_endx);
        return RANGE;
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        *start = take_address(lists, list, kind == DW_RLE_startx_length);
        *end = *start + cursor_uleb(list);
        return RANGE;
    case DW_RLE_offset_pair:
        *start = *base + cursor_uleb(list);
        *end = *base + cursor_uleb(list);
        return RANGE;
    default:
        return END_OF_LIST;
    }
}

bool range_list_next(const struct range_lists *lists, uint64_t *position, uint64_t *base,
                     uint64_t *start, uint64_t *end)
{
    struct cursor list = cursor_at(&lists->section, *position);
    enum entry entry = NEW_BASE;
    for (int i = 0; i < BASE_CHANGES_MAX && entry == NEW_BASE; i++)
        entry = (lists->version < 5 ? read_pair : read_entry)(lists, &list, base, start, end);
    *position = list.position;
    return entry == RANGE && !list.failed;
}
