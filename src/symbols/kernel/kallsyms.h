/* One reading of kallsyms: the kernel's functions, each with the end that it surely has. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

#include <stdbool.h>

#define BPF_MODULE_NAME "[bpf]"

struct kallsyms_entry {
    uint64_t start, end;
    const char *name;   /* as listed; NULL for a symbol that only ends the one before */
    const char *module; /* with its brackets; NULL for the kernel proper */
};

/* A zeroed table is empty. */
struct kallsyms {
    struct buffer text; /* holds the names */
    VECTOR(struct kallsyms_entry) entries;
    uint64_t text_start, text_end, init_start, init_end; /* 0 if not listed */
};

void kallsyms_free(struct kallsyms *table);

/*
 * Fills an empty table, and leaves it empty if the file is missing or hides its addresses. The
 * sizes of modules come from the file "modules" beside it. NULL means the running kernel.
 */
void kallsyms_read(struct kallsyms *table, const char *path);

/* Whether this names the bytes that are kept free before a function. */
bool kallsyms_is_padding(const char *name);
/* Whether this is the name of a function, and not of a label or of a section's start or end. */
bool kallsyms_is_function(const char *name);

/* NULL if no function covers the address. */
const struct kallsyms_entry *kallsyms_find(const struct kallsyms *table, uint64_t address);
