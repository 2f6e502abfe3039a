/* Turns the names that linkers use into those that people write. */
#pragma once

#include "base/string_pool.h"

enum {
    NAME_LENGTH_MAX = 2048,
    MANGLED_LENGTH_MAX = 8192, /* the demangler's use of the stack grows with its input */
};

/* Whether this looks like the linkage name of a C++ or Rust function. */
bool name_is_mangled(const char *name);

/* Demangled, and without version, clone suffix, arguments, return type, ABI tag or hash. */
const char *name_bare(struct string_pool *pool, const char *linkage_name);
/* Interns a name as it is, but cut short with "..." if it is longer than NAME_LENGTH_MAX. */
const char *name_bounded(struct string_pool *pool, const char *name);

/* Negative if `a` is the better of two names for one piece of code, going by spelling alone. */
int name_compare_aliases(const char *a, const char *b);
/* From 0 to 4: how clearly the underscores in front mark a name as internal. */
size_t name_privacy(const char *name);
