/*
 * Tells apart the symbols of one binary that share a name, such as static functions of two source
 * files, without DWARF. The clones of a function (.cold, .part.0) go with it.
 */
#pragma once

#include "base/string_pool.h"
#include "symbols/elf/elf_symbols.h"

/* A zeroed index is empty. It is filled on first use. */
struct local_names {
    VECTOR(struct local_name) by_stem;
};

/*
 * The variant of one of `count` symbols: " (parse.c)" or " (0x1a40)", or "" if it has no namesake.
 * Pass the same symbols each time.
 */
const char *local_names_variant(struct local_names *index, const struct elf_symbol *symbols,
                                size_t count, const struct elf_symbol *symbol,
                                struct string_pool *pool);
