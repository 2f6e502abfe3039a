/*
 * The name of a function in DWARF, and where it is defined. Both come from the entries that all
 * copies of the function refer to, so inlined and out-of-line copies agree.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "symbols/dwarf/source_path.h"

enum name_source {
    NAME_PLAIN,    /* as in the source, with no scope */
    NAME_LINKAGE,  /* demangled */
    NAME_COMPOSED, /* put together from the scopes around the declaration */
};

struct function_identity {
    struct function function; /* its name is NULL if that is unknown */
    enum name_source source;
    bool is_c;
    uint32_t column;
};

/* Set `pool` and `paths`, which are borrowed, and zero the rest. */
struct dwarf_names {
    struct string_pool *pool;
    struct source_paths *paths;
    struct arena arena;
    struct map identities; /* by entry */
    struct map scopes;     /* by unit */
};

void dwarf_names_free(struct dwarf_names *names);

/*
 * Takes a subprogram or an inlined subroutine, and the skeleton of its unit if that is a split one.
 * The result lives as long as `names`.
 */
const struct function_identity *dwarf_names_identify(struct dwarf_names *names, Dwarf_Die *function,
                                                     const Dwarf_Die *skeleton);
