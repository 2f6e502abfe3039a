/* Turns the names that linkers use into those that people write. */
#pragma once

#include "profile/profile.h"

enum {
    NAME_LENGTH_MAX = 2048,
    UNCUT_LENGTH_MAX = 16 * NAME_LENGTH_MAX, /* that is spelled out to find a name's end */
    MANGLED_LENGTH_MAX = 8192, /* the demangler's use of the stack grows with its input */
};

/* A name with what tells it from its namesakes, as `struct function` has them. None is NULL. */
struct name_parts {
    const char *bare, *signature, *variant;
};

static inline struct name_parts name_alone(const char *bare)
{
    return (struct name_parts){bare, "", ""};
}

static inline void function_set_name(struct function *function, struct name_parts parts)
{
    function->name = parts.bare;
    function->signature = parts.signature;
    function->variant = parts.variant;
}

/* Whether this looks like the linkage name of a C++ or Rust function. */
bool name_is_mangled(const char *name);

/* Demangled, and without version, clone suffix, arguments, return type, ABI tag or hash. */
const char *name_bare(struct string_pool *pool, const char *linkage_name);
/* The same, with the parameters of a C++ function or the hash of a Rust function. */
struct name_parts name_parts_of(struct string_pool *pool, const char *linkage_name);
/* "read@plt", for the stub that leads to a function. */
struct name_parts name_of_stub(struct string_pool *pool, struct name_parts callee);
/* How much of a linkage name all clones and versions of its function share. */
size_t name_stem_length(const char *linkage_name);
/* The 16 digits that end a Rust name, with `before` and `after` around them, or NULL. */
const char *name_rust_hash(const char *name, const char *before, const char *after);
/* The variant that stands for such digits. */
const char *name_variant_of_hash(struct string_pool *pool, const char *hash);
/*
 * Interns a name. One over NAME_LENGTH_MAX loses its middle, since the end tells the methods of a
 * template apart, and gets a checksum there: "Box<std::map...#0a1b2c3d...>::fill".
 */
const char *name_bounded(struct string_pool *pool, const char *name);

/* Negative if `a` is the better of two names for one piece of code, going by spelling alone. */
int name_compare_aliases(const char *a, const char *b);
/* From 0 to 4: how clearly the underscores in front mark a name as internal. */
size_t name_privacy(const char *name);

/* Removes each "[abi:cxx11]" and the like. */
void name_drop_abi_tags(char *name);
/* The parenthesis that opens the one at `close`, or NULL. */
char *opening_parenthesis(const char *text, char *close);
/* The one that opens the last pair, unless the text starts with it; or NULL. */
char *last_parentheses(const char *text);
