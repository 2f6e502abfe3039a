/* Machine code that a profile has not kept, from files that have the recorded build ids. */
#pragma once

#include "disassembly/annotation.h"

struct disk_code {
    struct code_supplier supplier;
    const char *symfs;
    struct string_pool build_ids;
    VECTOR(struct disk_file) files; /* for each of those */
};

/* Borrows `symfs`, which may be NULL. What it has read outlasts the profile that asked for it. */
struct disk_code disk_code_new(const char *symfs);
void disk_code_free(struct disk_code *disk);
