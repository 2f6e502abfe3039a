/* Finds the stubs of the procedure linkage table by decoding them, and what each one calls. */
#pragma once

#include "base/map.h"
#include "symbols/elf/elf_symbols.h"

/*
 * Adds a symbol with its callee's name for each stub. The names are borrowed from the ELF handle,
 * or from `resolvers`, which has the IFUNC symbol at each address that has one.
 */
void plt_read(struct elf_symbols *stubs, Elf *elf, const struct map *resolvers);
