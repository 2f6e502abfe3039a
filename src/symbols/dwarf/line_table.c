#include "symbols/dwarf/line_table.h"

#include <dwarf.h>

enum {
    STRETCH_SIZE = 96
};

/* A row, and those that the next STRETCH_SIZE bytes of the program add to its sequence. */
struct line_stretch {
    struct line_row first;
    size_t position;
};

enum step {
    STEP_PLAIN,
    STEP_ADDS_ROW,
    STEP_ENDS_SEQUENCE,
};

struct header {
    const struct line_sections *sections;
    struct cursor bytes;
    size_t offset_size;
};

void line_table_free(struct line_table *table)
{
    vector_free(&table->folders);
    vector_free(&table->files);
    vector_free(&table->stretches);
    spans_free(&table->spans);
}

/* Takes what follows the name of a file before DWARF 5. */
static void add_old_file(struct line_table *table, const char *name, struct cursor *bytes)
{
    vector_push(&table->files, (struct line_file){name, cursor_uleb(bytes)});
    cursor_uleb(bytes); /* its date */
    cursor_uleb(bytes); /* its size */
}

static void read_old_lists(struct line_table *table, struct cursor *bytes)
{
    vector_resize(&table->folders, 1);
    for (const char *name; *(name = cursor_string(bytes));)
        vector_push(&table->folders, name);
    vector_resize(&table->files, 1);
    for (const char *name; *(name = cursor_string(bytes));)
        add_old_file(table, name, bytes);
}

/* Only the last byte is checked, since many entries can share one long text. */
static const char *text_at(const struct cursor *section, uint64_t offset)
{
    bool is_inside = offset < section->size && !cursor_number_at(section, section->size - 1, 1);
    return is_inside ? (const char *)section->bytes + offset : NULL;
}

struct value {
    const char *text; /* or NULL */
    uint64_t number;
};

/* Each form takes at least a byte, so a list is no longer than the header. */
static struct value read_value(struct header *header, uint64_t form)
{
    struct cursor *bytes = &header->bytes;
    switch (form) {
    case DW_FORM_string:
        return (struct value){.text = cursor_string(bytes)};
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        return (struct value){.text =
                                  text_at(form == DW_FORM_strp ? &header->sections->strings
                                                               : &header->sections->line_strings,
                                          cursor_unsigned(bytes, header->offset_size))};
    case DW_FORM_udata:
        return (struct value){.number = cursor_uleb(bytes)};
    case DW_FORM_data1:
        return (struct value){.number = cursor_u8(bytes)};
    case DW_FORM_data2:
        return (struct value){.number = cursor_u16(bytes)};
    case DW_FORM_data4:
        return (struct value){.number = cursor_u32(bytes)};
    case DW_FORM_data8:
        return (struct value){.number = cursor_u64(bytes)};
    case DW_FORM_data16:
    case DW_FORM_block:
        cursor_bytes(bytes, form == DW_FORM_block ? cursor_uleb(bytes) : 16);
        return (struct value){0};
    default:
        bytes->failed = true;
        return (struct value){0};
    }
}

/* In DWARF 5 each list starts with the meanings and forms of an entry's fields. */
static void read_list(struct line_table *table, struct header *header, bool has_files)
{
    struct cursor *bytes = &header->bytes;
    struct {
        uint64_t meaning, form;
    } fields[UINT8_MAX];
    uint8_t field_count = cursor_u8(bytes);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].meaning = cursor_uleb(bytes);
        fields[i].form = cursor_uleb(bytes);
    }
    for (uint64_t count = cursor_uleb(bytes); count && !bytes->failed; count--) {
        struct line_file entry = {0};
        for (size_t i = 0; i < field_count; i++) {
            struct value value = read_value(header, fields[i].form);
            if (fields[i].meaning == DW_LNCT_path)
                entry.name = value.text;
            else if (fields[i].meaning == DW_LNCT_directory_index)
                entry.folder = value.number;
        }
        bytes->failed |= !entry.name;
        if (has_files)
            vector_push(&table->files, entry);
        else
            vector_push(&table->folders, entry.name);
    }
}

struct line_table line_table_read(const struct line_sections *sections, uint64_t offset)
{
    struct cursor section = cursor_at(&sections->lines, offset);
    uint64_t size = cursor_u32(&section);
    struct header header = {sections, .offset_size = size == UINT32_MAX ? 8 : 4};
    struct cursor unit = cursor_slice(&section, size == UINT32_MAX ? cursor_u64(&section) : size);
    uint16_t version = cursor_u16(&unit);
    if (version >= 5)
        cursor_u16(&unit); /* the sizes of an address and of a segment */
    header.bytes = cursor_slice(&unit, cursor_unsigned(&unit, header.offset_size));
    struct cursor *bytes = &header.bytes;
    struct line_table table = {.program = unit, .instruction_size = cursor_u8(bytes)};
    if (version >= 4)
        cursor_u8(bytes); /* operations in an instruction, of which only VLIW machines have more */
    cursor_u8(bytes);     /* whether rows are statements */
    table.line_base = (int8_t)cursor_signed(bytes, 1);
    table.line_range = cursor_u8(bytes);
    table.first_special = cursor_u8(bytes);
    table.operand_counts = cursor_slice(bytes, (uint64_t)table.first_special - 1);
    table.has_usual_operations =
        table.first_special > DW_LNS_negate_stmt &&
        cursor_number_at(&table.operand_counts, DW_LNS_set_column - 1, 1) == 1 &&
        cursor_number_at(&table.operand_counts, DW_LNS_negate_stmt - 1, 1) == 0;
    if (version >= 5) {
        read_list(&table, &header, false);
        read_list(&table, &header, true);
    } else {
        read_old_lists(&table, bytes);
    }
    if (!bytes->failed && version >= 2 && version <= 5 && table.line_range)
        return table;
    line_table_free(&table);
    return (struct line_table){0};
}

static const struct line_row first_row = {.file = 1, .line = 1};

static inline enum step run_extended(struct line_table *table, struct cursor *program,
                                     struct line_row *row)
{
    struct cursor operands = cursor_slice(program, cursor_uleb(program));
    uint8_t operation = cursor_u8(&operands);
    if (operation == DW_LNE_set_address)
        row->address = cursor_unsigned(&operands, cursor_remaining(&operands));
    else if (operation == DW_LNE_define_file && !table->is_surveyed)
        add_old_file(table, cursor_string(&operands), &operands);
    program->failed |= operands.failed;
    return operation == DW_LNE_end_sequence ? STEP_ENDS_SEQUENCE : STEP_PLAIN;
}

static uint64_t advance_of(const struct line_table *table, uint8_t special)
{
    return (uint64_t)((uint8_t)(special - table->first_special) / table->line_range) *
           table->instruction_size;
}

/*
 * Nearly half of all steps set a column or flip the flag for statements, in this order. A processor
 * cannot guess where, so they are passed without a branch.
 */
static inline uint8_t take_operation(const struct line_table *table, struct cursor *program)
{
    if (!table->has_usual_operations || cursor_remaining(program) < sizeof(uint32_t))
        return cursor_u8(program);
    uint32_t word;
    memcpy(&word, program->bytes + program->position, sizeof word);
    unsigned skipped = 2 * ((word & 0x80ff) == DW_LNS_set_column);
    skipped += (uint8_t)(word >> 8 * skipped) == DW_LNS_negate_stmt;
    program->position += skipped + 1;
    return (uint8_t)(word >> 8 * skipped);
}

static inline __attribute__((always_inline)) enum step
run_step(struct line_table *table, struct cursor *program, struct line_row *row)
{
    uint8_t operation = take_operation(table, program);
    if (operation >= table->first_special) {
        row->address += advance_of(table, operation);
        row->line += (uint32_t)(table->line_base +
                                (uint8_t)(operation - table->first_special) % table->line_range);
        return STEP_ADDS_ROW;
    }
    if (operation == DW_LNS_copy)
        return STEP_ADDS_ROW;
    switch (operation) {
    case 0:
        return run_extended(table, program, row);
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)min_u64(cursor_uleb(program), UINT32_MAX);
        break;
    case DW_LNS_const_add_pc:
        row->address += advance_of(table, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(program);
        break;
    default: /* columns, flags, and what is still to be invented */
        for (uint64_t left = cursor_number_at(&table->operand_counts, operation - 1U, 1); left;
             left--)
            cursor_uleb(program);
    }
    return STEP_PLAIN;
}

/* Where sequences claim the same code, the last counts. */
static void end_stretch(struct line_table *table, const struct line_stretch *stretch, uint64_t end)
{
    uint32_t row = (uint32_t)table->stretches.count;
    spans_add(&table->spans, (struct span){stretch->first.address, end, (int32_t)row, row});
    vector_push(&table->stretches, *stretch);
}

static void survey(struct line_table *table)
{
    struct cursor program = table->program;
    struct line_row row = first_row;
    struct line_stretch open = {0}; /* none while its position is 0 */
    uint64_t latest = 0;
    while (cursor_remaining(&program)) {
        enum step step = run_step(table, &program, &row);
        if (step == STEP_PLAIN)
            continue;
        if (open.position && (step == STEP_ENDS_SEQUENCE || row.address < latest ||
                              program.position - open.position > STRETCH_SIZE)) {
            end_stretch(table, &open, max_u64(row.address, latest));
            open.position = 0;
        }
        latest = row.address;
        if (step == STEP_ENDS_SEQUENCE)
            row = first_row;
        else if (!open.position)
            open = (struct line_stretch){row, program.position};
    }
    if (program.failed)
        spans_free(&table->spans);
    spans_flatten(&table->spans);
    table->is_surveyed = true;
}

/* Of the rows at one address, the last counts. */
struct line_row line_table_find(struct line_table *table, uint64_t address)
{
    if (!table->is_surveyed)
        survey(table);
    const struct span *span = spans_find(&table->spans, address);
    if (!span)
        return (struct line_row){0};
    const struct line_stretch *stretch = &table->stretches.items[span->row];
    struct cursor program =
        cursor_from(&table->program, table->program.origin + stretch->position, STRETCH_SIZE);
    struct line_row found = stretch->first;
    for (struct line_row row = found; cursor_remaining(&program);) {
        enum step step = run_step(table, &program, &row);
        if (step == STEP_PLAIN)
            continue;
        if (step == STEP_ENDS_SEQUENCE || row.address > address || row.address < found.address)
            break;
        found = row;
    }
    return found;
}
