/* Finds the dynamic symbols as the loader does, for a file without section headers. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* The data belongs to the ELF handle. */
bool dynamic_segment_symbols(Elf *elf, Elf_Data **symbols, Elf_Data **names);
/* The definition of a name among those. It goes through them all. */
bool dynamic_segment_find(Elf *elf, const char *name, GElf_Sym *symbol);
