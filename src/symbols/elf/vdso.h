/* What is special about the symbols of the vDSO. */
#pragma once

#include "symbols/elf/elf_symbols.h"

#define VDSO_PATH "[vdso]"

/*
 * In many kernels an exported function is one jump to its body, which has no symbol. This gives
 * the body the same name, without a size, so that its unwind entry bounds it.
 */
void vdso_name_bodies(struct elf_symbols *symbols, Elf *elf);
