/* Takes back off a name what namesakes.h has added to it, after a trip through a text format. */
#pragma once

#include "base/string_pool.h"

/* Strings are "" and the line is 0 for what the name does not have. */
struct shown_name {
    const char *signature, *variant, *file, *origin;
    uint32_t line;
};

/* Cuts `name` down to the bare name. The parts are interned in `pool`. */
struct shown_name shown_name_cut(char *name, struct string_pool *pool);
