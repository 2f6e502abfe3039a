/* What claims.c learns from a profile, and finder.c finds files by. */
#pragma once

#include "process/owners.h"
#include "process/source/finder.h"

enum {
    BINARIES_MAX = 8 /* whose dates are looked at for one file */
};

/* What the profile says of one path. */
struct claim {
    uint64_t namers; /* the bits of the owners who named it */
    uint64_t started;
    uint32_t last_line;
    bool from_debug_info;
    size_t binary_count;
    const char *binaries[BINARIES_MAX];
};

struct source_finder {
    enum source_purpose purpose;
    const struct profile *profile; /* NULL for a recorder */
    const struct filters *filters;
    const char *folder; /* where it was recorded, or NULL */
    struct root *own_root;
    struct owner_table table;
    VECTOR(size_t) owners_by_bit;
    struct map claims; /* by the address of a path */
    VECTOR(struct identity) suppliers;
    bool has_unknown_supplier;
    struct identity invoker; /* stands in for unknown owners, unless it is root */
    uint64_t began;          /* the date of the oldest input; 0 if unknown */
    bool has_unkept_input;   /* which has no version of any file */
};
