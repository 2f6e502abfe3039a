#include "runtimes/python/line_table.h"

/* An entry begins with a byte 1FFFFLLL: its form, and the number of instructions less one. */
enum form {
    FORM_ONE_LINE = 10, /* to 12, for a step of 0, 1 or 2 lines; those below stay on the line */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
};

enum {
    ENTRY_START = 0x80,
    INSTRUCTION_SIZE = 2,
};

/* Six bits to a byte, lowest first, with the sign in the lowest bit of all. */
static int64_t read_line_step(struct cursor table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_u8(&table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

uint32_t python_line_at(struct cursor table, int32_t first_line, int32_t instruction)
{
    int64_t line = first_line;
    int64_t end = 0;
    while (end <= instruction) {
        uint8_t byte = cursor_u8(&table);
        if (table.failed)
            return 0;
        if (!(byte & ENTRY_START))
            continue;
        /* An instruction without a place of its own counts for the line before it. */
        int form = (byte >> 3) & 0xf;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_step(table);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        end += (int64_t)((byte & 7) + 1) * INSTRUCTION_SIZE;
    }
    return line > 0 ? (uint32_t)line : 0;
}
