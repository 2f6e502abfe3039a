#include "symbols/dwarf/package.h"

enum {
    COLUMN_INFO = 1,
    COLUMN_ABBREVIATIONS = 3,
    COLUMN_STRING_OFFSETS = 6,
    COLUMN_RANGE_LISTS = 8, /* macros in GNU's version, whose units have no range lists */
    /* The table is at most two thirds full, so only a forged one needs more. */
    PROBES_MAX = 256,
};

/* Rows count from 1, and 0 means that there is none. */
static uint32_t find_row(struct cursor ids, struct cursor rows, uint64_t id)
{
    uint64_t mask = rows.size / sizeof(uint32_t) - 1;
    uint64_t slot = id & mask;
    for (int i = 0; i < PROBES_MAX; i++, slot = (slot + (id >> 32 | 1)) & mask) {
        uint32_t row = (uint32_t)cursor_number_at(&rows, slot * sizeof row, sizeof row);
        if (!row || cursor_number_at(&ids, slot * sizeof id, sizeof id) == id)
            return row;
    }
    return 0;
}

static struct cursor *section_in_column(struct split_sections *sections, uint32_t column)
{
    switch (column) {
    case COLUMN_INFO:
        return &sections->info;
    case COLUMN_ABBREVIATIONS:
        return &sections->abbreviations;
    case COLUMN_STRING_OFFSETS:
        return &sections->string_offsets;
    case COLUMN_RANGE_LISTS:
        return &sections->range_lists;
    default:
        return NULL;
    }
}

bool dwarf_package_narrow(struct cursor index, uint64_t id, struct split_sections *sections)
{
    uint32_t version = cursor_u32(&index);
    uint64_t row_size = (uint64_t)cursor_u32(&index) * sizeof(uint32_t);
    uint64_t unit_count = cursor_u32(&index);
    uint64_t slot_count = cursor_u32(&index);
    struct cursor ids = cursor_slice(&index, slot_count * sizeof(uint64_t));
    struct cursor rows = cursor_slice(&index, slot_count * sizeof(uint32_t));
    struct cursor columns = cursor_slice(&index, row_size);
    uint32_t row = find_row(ids, rows, id);
    if (index.failed || (version != 2 && version != 5) || !row || row > unit_count)
        return false;
    /* A table of offsets follows, and then one of sizes. */
    struct cursor offsets = cursor_at(&index, index.position + (row - 1) * row_size);
    struct cursor sizes = cursor_at(&offsets, offsets.position + unit_count * row_size);
    while (cursor_remaining(&columns)) {
        struct cursor *section = section_in_column(sections, cursor_u32(&columns));
        uint32_t offset = cursor_u32(&offsets);
        uint32_t size = cursor_u32(&sizes);
        if (section) {
            struct cursor rest = cursor_at(section, offset);
            *section = cursor_slice(&rest, size);
        }
    }
    return !sizes.failed;
}
