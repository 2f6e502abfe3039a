/* Finds the stubs of the procedure linkage table by decoding them, and what each one calls. */
#pragma once

#include "base/vector.h"

#include <libelf.h>

struct plt_stub {
    uint64_t start, size;
    const char *callee; /* its linkage name, or NULL if an IFUNC resolver chooses it */
    uint64_t resolver;
};

struct plt {
    VECTOR(struct plt_stub) stubs;
};

void plt_free(struct plt *plt);

/* The names belong to the ELF handle. */
void plt_read(struct plt *plt, Elf *elf);
