/* Tells CPython's plumbing from its builtins, and from other code, by a function's name. */
#pragma once

#include "runtimes/runtime.h"

/* `name` is NULL for a function without a symbol. */
enum function_role python_role_of(const char *name, struct native_context context);
