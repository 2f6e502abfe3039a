/*
 * The ELF symbols and PLT stubs of one binary, merged: one name for each piece of code.
 * Once made, a table reads no file. The names that it returns are bare, and belong to its pool.
 */
#pragma once

#include "symbols/names.h"

#include <libelf.h>

struct symbol_table;

/* `path` is that of the binary. Either handle may be NULL. Borrows the pool. */
struct symbol_table *symbol_table_new(const char *path, Elf *binary, Elf *debug_file,
                                      struct string_pool *pool);
void symbol_table_free(struct symbol_table *table);

/*
 * The bare name is NULL unless a symbol surely covers the address. See symbols_look_up() for
 * `unwind_start`.
 */
struct name_parts symbol_table_look_up(struct symbol_table *table, uint64_t address,
                                       uint64_t unwind_start);

/* One piece of code. */
struct symbol_extent {
    const char *name; /* NULL if no symbol with a known end covers the address */
    uint64_t start, end;
    bool is_cold; /* it is the part of that function which the compiler has moved out of the way */
};

struct symbol_extent symbol_table_extent(struct symbol_table *table, uint64_t address);
/* What tells the symbol at the address from others with its linkage name, or "". */
const char *symbol_table_variant(struct symbol_table *table, uint64_t address);
/*
 * `name` if the code at the address is that function's alone. Where several functions share it, as
 * after identical code folding, "name (or other)" or "name (or 3 others)".
 */
const char *symbol_table_shared_name(struct symbol_table *table, uint64_t address,
                                     const char *name);
/* Whether the address is in a part that gcc has split off a function, and that is called apart. */
bool symbol_table_is_in_part(struct symbol_table *table, uint64_t address);
/* "read" for "__libc_read": the name that the table gives to this function, or else `name`. */
const char *symbol_table_public_name(struct symbol_table *table, const char *name);
