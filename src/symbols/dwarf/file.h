/* Opens the DWARF of a file, with its dwz supplement, so that libdw opens nothing by itself. */
#pragma once

#include "process/binary.h"
#include "symbols/spans.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    struct binary *binary;
    Elf *elf;
    Dwarf *dwarf;
    struct dwarf_file *supplement; /* may be NULL */
    struct spans code;             /* the sections that hold instructions */
    VECTOR(void *) unpacked;       /* contents of sections that libelf cannot decompress */
};

/* Retains the binary. NULL if it has no DWARF that can be read. */
struct dwarf_file *dwarf_file_open(struct binary *binary);
/* The same for a .dwo or .dwp file, whose `dwarf` stays NULL. */
struct dwarf_file *dwarf_file_open_sections(struct binary *binary);
void dwarf_file_close(struct dwarf_file *file);

/* The last section of a name, which is given without ".debug_". Decompressed; empty if absent. */
struct cursor dwarf_file_last_section(struct dwarf_file *file, const char *name);
/* Whether the file or its supplement was overwritten since it was opened. */
bool dwarf_file_changed(const struct dwarf_file *file);
