/* Decodes the table in which a code object maps its instructions to lines. */
#pragma once

#include "base/cursor.h"

/* `instruction` is a byte offset. 0 if the table does not reach that far. */
uint32_t python_line_at(struct cursor table, int32_t first_line, int32_t instruction);
