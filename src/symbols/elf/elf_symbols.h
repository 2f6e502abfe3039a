/* Reads the symbols of code out of ELF files, as they are: unsorted, mangled, with aliases. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <libelf.h>
#include <stdbool.h>

struct elf_symbol {
    uint64_t start, size;
    /* For a symbol without a size: the end of its section, if its table lists every function. */
    uint64_t limit;
    const char *name;
    /* For a local symbol: the STT_FILE symbol before it, by name and position. Or else 0. */
    const char *unit_name;
    uint32_t unit;
    uint8_t type, binding; /* STT_ and STB_ */
    bool obsolete;         /* an old version, kept for programs that were linked against it */
    bool is_thumb;         /* on 32-bit ARM; `start` is without the bit that says so */
};

/* Owns copies of the names, so it outlives the files. A zeroed list is empty. */
struct elf_symbols {
    VECTOR(struct elf_symbol) list;
    struct arena names;
    bool has_symtab;
};

void elf_symbols_free(struct elf_symbols *symbols);

/* Adds .symtab and .dynsym, or what the dynamic segment lists if there are no such sections. */
void elf_symbols_read(struct elf_symbols *symbols, Elf *elf);
/* Adds the symbols in .gnu_debugdata. */
void elf_symbols_read_mini_debug_info(struct elf_symbols *symbols, Elf *elf);
/*
 * In many kernels a function of the vDSO is one jump to its body, which has no symbol. This gives
 * the body the same name, without a size, so that its unwind entry bounds it.
 */
void elf_symbols_add_vdso_bodies(struct elf_symbols *symbols, Elf *elf);
