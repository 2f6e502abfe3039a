/* Makes the function names that other tools have printed read like those that we look up. */
#pragma once

#include "symbols/names.h"

/*
 * Takes apart a name that may be mangled, half demangled, or demangled with its arguments
 * and return type. What is not plainly such a part is kept.
 */
struct name_parts printed_name_parts(struct string_pool *pool, const char *printed);
