/*
 * What a precompiled (ReadyToRun) assembly has inlined where. The runtime reads this table too, but
 * finds no method of a nested type in it, and nothing while the assembly is being loaded.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct inlining_table {
    const uint8_t *bytes;
    uint32_t size;
    bool names_modules;
};

typedef void inlining_visitor(void *context, uint32_t inlined_row, uint32_t inliner_row);

/* Visits the pairs that lie in the assembly itself. No byte of the table is trusted. */
void inlining_table_visit(struct inlining_table table, inlining_visitor *visit, void *context);
