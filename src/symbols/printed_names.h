/* Makes the function names that other tools have printed read like those that we look up. */
#pragma once

#include "symbols/names.h"

/*
 * The bare form of a name that may be mangled, half demangled, or demangled with its arguments
 * and return type. What is not plainly such a part is kept.
 */
const char *printed_name_bare(struct string_pool *pool, const char *printed);
/* The same, with the arguments or the hash that it had. */
struct name_parts printed_name_parts(struct string_pool *pool, const char *printed);

/* The parenthesis that opens the one at `close`, or NULL. */
char *opening_parenthesis(const char *text, char *close);
