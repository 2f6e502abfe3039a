/* Decodes the table in which a code object maps its instructions to lines. */
#pragma once

#include "base/cursor.h"

enum line_table_format {
    LINES_BY_START,    /* up to 3.9: the steps from the start of one line to the next */
    LINES_BY_RANGE,    /* 3.10: the length and the line of each range */
    LINES_BY_LOCATION, /* from 3.11: ranges with columns, of varying length */
};

/* `instruction` is a byte offset. 0 if the table does not reach that far. */
uint32_t python_line_at(enum line_table_format format, struct cursor table, int32_t first_line,
                        int32_t instruction);
