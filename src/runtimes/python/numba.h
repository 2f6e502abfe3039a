/* Gives the functions that Numba has compiled the names and the places of their source. */
#pragma once

#include "runtimes/runtime.h"

/* As `name_compiled` of a row. */
void numba_name_function(int32_t tid, struct known_interpreter known, const char *symbol,
                         struct jit_name *name);
