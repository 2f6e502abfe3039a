#include "unwind/dwarf/cfi_section.h"

#include <dwarf.h>

enum {
    HEADER_ROW_SIZE = 8
};

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, uint8_t word_size)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor_offset(cursor) : 0;
    uint8_t format = encoding & 0x0f;
    switch (format) {
    case DW_EH_PE_absptr:
        return base + cursor_unsigned(cursor, word_size);
    case DW_EH_PE_uleb128:
        return base + cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return base + (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2 ... DW_EH_PE_udata8:
        return base + cursor_unsigned(cursor, (size_t)2 << (format - DW_EH_PE_udata2));
    case DW_EH_PE_sdata2 ... DW_EH_PE_sdata8:
        return base + (uint64_t)cursor_signed(cursor, (size_t)2 << (format - DW_EH_PE_sdata2));
    default:
        cursor->failed = true;
        return 0;
    }
}

/* A common entry or a frame description, with its length and id taken off. */
struct record {
    struct cursor body;
    bool is_common;
    uint64_t common_position;
};

static struct record read_record(const struct cfi_section *section, struct cursor *cursor)
{
    uint64_t length = cursor_u32(cursor);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(cursor);
    uint64_t id_position = cursor->position;
    struct record record = {.body = cursor_slice(cursor, length)};
    if (section->is_eh_frame) {
        uint32_t distance = cursor_u32(&record.body);
        record.is_common = distance == 0;
        record.common_position = id_position - distance;
    } else {
        record.common_position = cursor_unsigned(&record.body, wide ? 8 : 4);
        record.is_common = record.common_position == (wide ? UINT64_MAX : UINT32_MAX);
    }
    return record;
}

static void read_augmentation(struct cursor data, const char *letters, struct cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            cfi_read_pointer(&data, cursor_u8(&data), entry->word_size);
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            entry->signal_frame = true;
    }
}

static bool read_common(const struct cfi_section *section, uint64_t position,
                        struct cfi_entry *entry, bool *augmented)
{
    struct cursor cursor = cursor_at(&section->bytes, position);
    struct record record = read_record(section, &cursor);
    struct cursor *body = &record.body;
    uint8_t version = cursor_u8(body);
    const char *letters = cursor_string(body);
    *entry = (struct cfi_entry){.word_size = section->word_size};
    if (version >= 4)
        cursor_bytes(body, 2); /* the sizes of an address and of a segment selector */
    entry->code_alignment = cursor_uleb(body);
    entry->data_alignment = cursor_sleb(body);
    entry->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    *augmented = letters[0] == 'z';
    if (*augmented)
        read_augmentation(cursor_slice(body, cursor_uleb(body)), letters + 1, entry);
    else if (strcmp(letters, "S") == 0)
        entry->signal_frame = true;
    else if (letters[0])
        return false;
    entry->initial_instructions = cursor_slice(body, cursor_remaining(body));
    return record.is_common && !body->failed;
}

static bool read_entry(const struct cfi_section *section, struct record record,
                       struct cfi_entry *entry)
{
    bool augmented;
    if (record.is_common || !read_common(section, record.common_position, entry, &augmented))
        return false;
    struct cursor *body = &record.body;
    entry->start = cfi_read_pointer(body, entry->pointer_encoding, entry->word_size);
    entry->end =
        entry->start + cfi_read_pointer(body, entry->pointer_encoding & 0x0f, entry->word_size);
    if (augmented)
        cursor_bytes(body, cursor_uleb(body));
    entry->instructions = cursor_slice(body, cursor_remaining(body));
    return !body->failed;
}

bool cfi_section_use_header(struct cfi_section *section, struct cursor header, uint64_t *address)
{
    uint8_t version = cursor_u8(&header);
    uint8_t address_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t table_encoding = cursor_u8(&header);
    *address = cfi_read_pointer(&header, address_encoding, section->word_size);
    if (version != 1 || header.failed)
        return false;
    uint64_t count = cfi_read_pointer(&header, count_encoding, section->word_size);
    if (table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
        count <= cursor_remaining(&header) / HEADER_ROW_SIZE) {
        section->header_address = header.origin;
        section->header_table = cursor_slice(&header, count * HEADER_ROW_SIZE);
    }
    return true;
}

void cfi_section_build_index(struct cfi_section *section)
{
    for (struct cursor cursor = section->bytes; cursor_remaining(&cursor);) {
        uint64_t position = cursor.position;
        struct record record = read_record(section, &cursor);
        if (record.body.failed && section->is_eh_frame)
            break; /* the terminator */
        /* The entries of functions that the linker dropped are left at address 0. */
        struct cfi_entry entry;
        if (read_entry(section, record, &entry) && entry.start && entry.start < entry.end)
            vector_push(&section->index, (struct cfi_index_row){entry.start, position});
    }
    vector_sort_by(&section->index, start);
}

void cfi_section_free(struct cfi_section *section)
{
    vector_free(&section->index);
}

static struct cfi_index_row row_at(const struct cfi_section *section, size_t number)
{
    if (!section->header_table.size)
        return section->index.items[number];
    struct cursor cursor = cursor_at(&section->header_table, (uint64_t)number * HEADER_ROW_SIZE);
    uint64_t start = section->header_address + (uint64_t)cursor_signed(&cursor, 4);
    uint64_t entry = section->header_address + (uint64_t)cursor_signed(&cursor, 4);
    return (struct cfi_index_row){start, entry - section->bytes.origin};
}

bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_entry *entry,
                      struct address_range *uncovered)
{
    size_t count = section->header_table.size ? section->header_table.size / HEADER_ROW_SIZE
                                              : section->index.count;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_at(section, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0) {
        struct cursor cursor = cursor_at(&section->bytes, row_at(section, low - 1).position);
        if (read_entry(section, read_record(section, &cursor), entry) && entry->start <= address) {
            if (address < entry->end)
                return true;
            uncovered->start = max_u64(uncovered->start, entry->end);
        }
    }
    if (low < count)
        uncovered->end = min_u64(uncovered->end, row_at(section, low).start);
    return false;
}
