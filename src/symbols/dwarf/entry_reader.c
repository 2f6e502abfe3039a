#include "symbols/dwarf/entry_reader.h"

#include "base/memory.h"

#include <dwarf.h>

enum {
    VARIABLE_SIZE = -1
};

static int size_of_form(const struct entry_reader *reader, unsigned form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return reader->address_size;
    case DW_FORM_ref_addr:
        return reader->version == 2 ? reader->address_size : reader->offset_size;
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return reader->offset_size;
    default:
        return VARIABLE_SIZE;
    }
}

/* libdw has refused the forms that it does not know, so those that are left are LEB128. */
static void skip_variable(struct cursor *bytes, unsigned form)
{
    if (form == DW_FORM_exprloc || form == DW_FORM_block)
        cursor_bytes(bytes, cursor_uleb(bytes));
    else if (form == DW_FORM_string)
        cursor_string(bytes);
    else if (form == DW_FORM_block1)
        cursor_bytes(bytes, cursor_u8(bytes));
    else if (form == DW_FORM_block2)
        cursor_bytes(bytes, cursor_u16(bytes));
    else if (form == DW_FORM_block4)
        cursor_bytes(bytes, cursor_u32(bytes));
    else
        while (cursor_u8(bytes) & 0x80)
            ;
}

struct measurement {
    struct entry_reader *reader;
    struct entry_layout *layout;
};

/* With DW_FORM_indirect the entry states a form. Only some versions of libdw step over that. */
static unsigned take_form(struct cursor *bytes, const Dwarf_Attribute *attribute)
{
    if (attribute->form == DW_FORM_indirect)
        return (unsigned)cursor_uleb(bytes);
    if (attribute->form != DW_FORM_implicit_const)
        *bytes = cursor_at(bytes, (uintptr_t)attribute->valp - (uintptr_t)bytes->bytes);
    return attribute->form;
}

static int measure_attribute(Dwarf_Attribute *attribute, void *argument)
{
    struct entry_reader *reader = ((struct measurement *)argument)->reader;
    struct entry_layout *layout = ((struct measurement *)argument)->layout;
    size_t start = reader->bytes.position;
    unsigned form = take_form(&reader->bytes, attribute);
    int size = size_of_form(reader, form);
    if (reader->bytes.position != start || layout->rest_size > INT16_MAX ||
        (size == VARIABLE_SIZE && layout->part_count == COUNT_OF(layout->parts)))
        layout->code = 0;
    if (size == VARIABLE_SIZE)
        skip_variable(&reader->bytes, form);
    else
        cursor_bytes(&reader->bytes, (uint64_t)size);

    if (layout->code && size == VARIABLE_SIZE) {
        layout->parts[layout->part_count++] =
            (struct entry_part){layout->rest_size, (uint16_t)form};
        layout->rest_size = 0;
    } else if (layout->code) {
        layout->rest_size += size;
    }
    layout->has_addresses |= attribute->code == DW_AT_low_pc || attribute->code == DW_AT_ranges;
    bool is_sibling =
        attribute->code == DW_AT_sibling && form >= DW_FORM_ref1 && form <= DW_FORM_ref8;
    layout->sibling_size = is_sibling ? (uint8_t)size : 0;
    return reader->bytes.failed ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* Steps over the entry's values as it goes. */
static void measure(struct entry_reader *reader, Dwarf_Die *entry, uint64_t code,
                    struct entry_layout *layout)
{
    *layout = (struct entry_layout){
        .code = code, .tag = dwarf_tag(entry), .has_children = dwarf_haschildren(entry) > 0};
    layout->abbreviation = entry->abbrev;
    if (dwarf_getattrs(entry, measure_attribute, &(struct measurement){reader, layout}, 0) != 1)
        reader->bytes.failed = true;
}

void entry_reader_start(struct entry_reader *reader, const Dwarf_Die *first)
{
    *reader = (struct entry_reader){.bytes.failed = true, .unit = first->cu};
    Dwarf_Die entry = *first;
    Dwarf_Die other;
    if (!dwarf_cu_die(entry.cu, &other, &reader->version, NULL, &reader->address_size,
                      &reader->offset_size, NULL, NULL))
        return;
    Dwarf *dwarf = dwarf_cu_getdwarf(entry.cu);
    size_t position = dwarf_cuoffset(&entry);
    struct cursor header = cursor_over((const char *)entry.addr - position, position);
    header.big_endian = elf_getident(dwarf_getelf(dwarf), NULL)[EI_DATA] == ELFDATA2MSB;
    uint64_t length = cursor_u32(&header);
    length = length == UINT32_MAX ? cursor_u64(&header) : length;
    uintptr_t last = (uintptr_t)header.bytes + header.position + (uintptr_t)length - 1;
    /* libdw does not tell where its section ends, but knows which addresses are in it. */
    if (header.failed || last < (uintptr_t)entry.addr ||
        !dwarf_die_addr_die(dwarf, (void *)last, &other) || other.cu != entry.cu)
        return;
    reader->bytes = (struct cursor){header.bytes, last + 1 - (uintptr_t)header.bytes, position,
                                    .big_endian = header.big_endian};
}

static inline const struct entry_layout *step(struct entry_reader *reader, Dwarf_Die *entry)
{
    struct cursor *bytes = &reader->bytes;
    size_t start = bytes->position;
    uint64_t code = cursor_uleb(bytes);
    if (!code || bytes->failed)
        return NULL;
    *entry = (Dwarf_Die){.addr = (void *)(bytes->bytes + start), .cu = reader->unit};
    struct entry_layout *layout = &reader->layouts[code % COUNT_OF(reader->layouts)];
    if (layout->code == code) {
        for (size_t i = 0; i < layout->part_count; i++) {
            cursor_bytes(bytes, layout->parts[i].fixed_size);
            skip_variable(bytes, layout->parts[i].form);
        }
        cursor_bytes(bytes, layout->rest_size);
        entry->abbrev = layout->abbreviation;
    } else {
        measure(reader, entry, code, layout);
    }
    return bytes->failed ? NULL : layout;
}

const struct entry_layout *entry_reader_next(struct entry_reader *reader, Dwarf_Die *entry)
{
    return step(reader, entry);
}

/* A link that leads backwards is not followed, so no entry is read twice. */
static bool follow_sibling(struct cursor *bytes, const struct entry_layout *layout)
{
    size_t size = layout->sibling_size;
    uint64_t position = bytes->position - size;
    uint64_t sibling = size == 4 ? cursor_number_at(bytes, position, 4)
                       : size    ? cursor_number_at(bytes, position, size)
                                 : 0;
    if (sibling < bytes->position || sibling > bytes->size)
        return false;
    bytes->position = sibling;
    return true;
}

void entry_reader_skip_children(struct entry_reader *reader, const struct entry_layout *parent)
{
    size_t depth = parent->has_children && !follow_sibling(&reader->bytes, parent);
    while (depth && !reader->bytes.failed) {
        const struct entry_layout *layout = step(reader, &(Dwarf_Die){0});
        if (!layout)
            depth--;
        else if (layout->has_children && !follow_sibling(&reader->bytes, layout))
            depth++;
    }
}
