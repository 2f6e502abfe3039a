/* Makes the code that Cython, pybind11, nanobind, PyO3 and Nuitka generate read like its source. */
#pragma once

#include <stdbool.h>

/* Whether a function only carries a call across, between Python and the author's code. */
bool is_binding_glue(const char *name);
/* Whether Nuitka has compiled it from a function, generator or module, or uses it to call one. */
bool is_nuitka_code(const char *name);

/*
 * "package.module.Class.method" for a function that Cython generated, or else NULL. `module` is
 * the name of the extension's file. The caller frees it.
 */
char *cython_name_of(const char *symbol, const char *module);
