/*
 * Tells apart the symbols of one binary that share a name, such as static functions of two source
 * files, without DWARF. The clones of a function (.cold, .part.0) go with it.
 */
#pragma once

#include "base/string_pool.h"
#include "symbols/elf/elf_symbols.h"

/* The symbol that names the code of a row, or NULL. */
typedef const struct elf_symbol *symbol_of_row(void *table, size_t row);

/* A zeroed index is empty. */
struct local_names {
    VECTOR(struct local_name) by_stem;
    symbol_of_row *symbol_of;
    void *table;
};

/* False if the symbol needs no variant, whatever the others are called. */
bool local_names_may_clash(const struct elf_symbol *symbol);

/* Takes each symbol that may name a row, in the order of the rows. */
void local_names_add(struct local_names *index, const struct elf_symbol *symbol, size_t row);
void local_names_finish(struct local_names *index, symbol_of_row *symbol_of, void *table);

/* " (parse.c)" or " (0x1a40)" for a symbol that names a row, or "" if it has no namesake. */
const char *local_names_variant(const struct local_names *index, const struct elf_symbol *symbol,
                                struct string_pool *pool);
