/* The names that profile_add_unnamed_function() gives to code without a symbol. */
#pragma once

#include "base/system.h"

/* Where "+0x1a40" starts in such a name, or NULL for any other. */
static inline const char *address_in_name(const char *name)
{
    const char *plus = strrchr(name, '+');
    if (!plus || !starts_with(plus, "+0x") || !plus[3])
        return NULL;
    return plus[3 + strspn(plus + 3, "0123456789abcdef")] ? NULL : plus;
}
