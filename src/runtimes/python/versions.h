/*
 * The layouts of the CPython versions whose frames can be read.
 *
 * To add a version: give it a row in versions.c and a line in tests/pythons.txt. The tests then
 * compare the row with that interpreter's own headers and opcodes.
 */
#pragma once

#include "abi/python_layout.h"
#include "base/cursor.h"

#define PYTHON_VERSIONS_TEXT "3.8 to 3.15"

/*
 * `version` is as in PY_VERSION_HEX. `runtime` is what _PyRuntime holds in the file: from 3.13 it
 * starts with offsets for debuggers. A `word_size` of 4 stands for 32-bit ARM. False if the build
 * is not supported.
 */
bool python_layout_of(uint32_t version, unsigned word_size, struct cursor runtime,
                      struct python_layout *layout);
