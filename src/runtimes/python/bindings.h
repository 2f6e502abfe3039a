/* Makes the code that Cython, pybind11, nanobind, PyO3 and Nuitka generate read like its source. */
#pragma once

#include "runtimes/runtime.h"

/* `name` is NULL for a function without a symbol. */
enum function_role python_role_of(const char *name, struct native_context context);

/*
 * "package.module.Class.method" for a function that Cython generated, or else NULL. `module` is
 * the name of the extension's file. The caller frees it.
 */
char *cython_name_of(const char *symbol, const char *module);
