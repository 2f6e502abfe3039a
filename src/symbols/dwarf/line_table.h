/*
 * One unit's part of .debug_line, in DWARF 2 to 5: its source files, and the line at each address.
 *
 * libdw reads these too, but keeps every row, and runs the whole program even for the name of a
 * file. That took longer than all the rest of naming.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/spans.h"

struct line_sections {
    struct cursor lines, line_strings, strings;
};

struct line_file {
    const char *name; /* NULL for none, which is file 0 before DWARF 5 */
    uint64_t folder;
};

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

/* It borrows the sections. */
struct line_table {
    text_list folders; /* before DWARF 5 the first is NULL, for that of the compilation */
    VECTOR(struct line_file) files;

    /*
     * The program that makes the rows. At the first look-up it is run through and cut into short
     * stretches, and each look-up runs one of those again.
     */
    struct cursor program, operand_counts;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    bool has_usual_operations; /* that set a column and flip the flag for statements */
    bool is_surveyed;
    VECTOR(struct line_stretch) stretches;
    struct spans spans; /* of the stretches */
};

/* A table that is malformed is empty. */
struct line_table line_table_read(const struct line_sections *sections, uint64_t offset);
void line_table_free(struct line_table *table);

/* Its line is 0 if no row covers the address. */
struct line_row line_table_find(struct line_table *table, uint64_t address);
