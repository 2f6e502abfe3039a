/* Finds the dynamic symbols as the loader does, for a file without section headers. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

/* The data belongs to the ELF handle. */
bool dynamic_segment_symbols(Elf *elf, Elf_Data **symbols, Elf_Data **names);
