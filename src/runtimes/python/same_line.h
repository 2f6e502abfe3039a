/*
 * Before CPython 3.11 a line table has no columns. Two lambdas or comprehensions on one line then
 * differ in nothing that a sample shows but the address of their code, which this turns into a
 * number. A zeroed table is empty.
 */
#pragma once

#include "base/map.h"

struct same_line_table {
    struct map sites;
};

void same_line_table_free(struct same_line_table *table);

/* `site` is a hash of all else that is known of the code. Nearly always the result is 0. */
uint32_t same_line_number(struct same_line_table *table, uint64_t site, int32_t pid,
                          uint64_t address);
