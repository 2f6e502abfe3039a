/* Tells CPython's plumbing from its builtins, by the name of a function in the interpreter. */
#pragma once

#include "profile/profile.h"

/* `name` is NULL for a function without a symbol. */
enum function_role python_role_of(const char *name);
