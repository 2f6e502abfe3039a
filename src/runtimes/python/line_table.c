#include "runtimes/python/line_table.h"

#include "abi/capture.h"

/* A location begins with a byte 1FFFFLLL: its form, and the number of instructions less one. */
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

static int64_t line_by_location(struct cursor table, int64_t line, int32_t instruction)
{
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
    return line;
}

static int64_t line_by_range(struct cursor table, int64_t line, int32_t instruction)
{
    for (int64_t end = 0; end <= instruction;) {
        end += cursor_u8(&table);
        int64_t step = cursor_signed(&table, 1);
        if (table.failed)
            return 0;
        line += step == INT8_MIN ? 0 : step;
    }
    return line;
}

/* The last line runs to the end of the code, so a table that was cut cannot vouch for it. */
static int64_t line_by_start(struct cursor table, int64_t line, int32_t instruction)
{
    for (int64_t start = 0; cursor_remaining(&table);) {
        start += cursor_u8(&table);
        if (start > instruction)
            return line;
        line += cursor_signed(&table, 1);
    }
    return table.size < PYTHON_LINE_TABLE_MAX ? line : 0;
}

uint32_t python_line_at(enum line_table_format format, struct cursor table, int32_t first_line,
                        int32_t instruction)
{
    int64_t line = format == LINES_BY_START   ? line_by_start(table, first_line, instruction)
                   : format == LINES_BY_RANGE ? line_by_range(table, first_line, instruction)
                                              : line_by_location(table, first_line, instruction);
    return line > 0 ? (uint32_t)line : 0;
}
