/* Small helpers over the sections of an ELF file. What they return belongs to the handle. */
#pragma once

#include "base/cursor.h"

#include <gelf.h>

enum {
    /* Larger tables count as absent: a sparse file can claim any size at no cost to its owner. */
    TABLE_SIZE_MAX = 1 << 30
};

/* Fills in the header and returns the name, which is "" if the section is malformed. */
const char *section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header);
/* The first section with this name that has contents in the file, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name);
/* The first section of this type, or NULL. */
Elf_Scn *section_of_type(Elf *elf, uint32_t type);
/* The contents, or NULL if there are none or `section` is NULL. */
Elf_Data *section_data(Elf_Scn *section);
/* The contents as they are in the file, at its address. Failed without any, or for NULL. */
struct cursor section_bytes(Elf_Scn *section);
/* Whether there is DWARF that describes functions. */
bool sections_have_dwarf(Elf *elf);
