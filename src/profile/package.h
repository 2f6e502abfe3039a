/* The package that a function belongs to, as far as its paths and its name tell. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/*
 * Adds the Python or npm package, the Go package or the Rust crate, or else the module's name. A
 * Python file whose import root is not known counts for its folder. May add nothing.
 */
void describe_package(struct buffer *text, const struct profile *profile,
                      const struct function *function);

/*
 * False for the interpreter, the system's libraries and code that exec() has made. Under a function
 * for which it is true, their time counts for that one's package. The collector stands for one.
 */
bool is_in_python_package(const struct profile *profile, const struct function *function);
bool profile_has_python(const struct profile *profile);

/* Whether it is in Python's standard library, or in a package that is installed beside that. */
bool is_python_library(const struct function *function);
/* Whether it comes with the language, and so is not the program's own or that of a package. */
bool is_standard_library(const struct profile *profile, const struct function *function);

/* The path of the function's module or interpreted file; "[kernel]" for all of an unseen kernel. */
const char *module_path_of(const struct profile *profile, const struct function *function);
/* The end of that path by which it is known: "libc.so.6", "app.py", but "flask/app.py". */
const char *module_title(const char *path);
