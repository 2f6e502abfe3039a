/*
 * What the path of a Python file or of an extension module says: where it was imported from, and so
 * to which package it belongs and whether that has been installed.
 */
#pragma once

#include "profile/profile.h"

/* A folder or an archive from which Python code has been imported. See process/import_roots.h. */
#define PROPERTY_IMPORT_ROOT "import_root"

enum python_place {
    PYTHON_ELSEWHERE, /* a checkout, a script, an editable install, an application's archive */
    PYTHON_STANDARD,
    PYTHON_INSTALLED,
};

struct python_path {
    enum python_place place;
    const char *module; /* the end of the path, from the top-level package on; NULL if unknown */
};

/* Goes by the path alone. */
struct python_path python_path_of(const char *path);
/* Its `module`, or else what follows the nearest import root. NULL if there is none. */
const char *python_module_in(const struct profile *profile, const char *path);
/* Whether it has the name of an extension module, such as "_json.cpython-313-x86_64-linux-gnu.so".
 */
bool is_python_extension(const char *path);
