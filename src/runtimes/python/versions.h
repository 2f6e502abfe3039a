/*
 * The layouts of the CPython versions whose frames can be read.
 *
 * To add a version: give it a row in versions.c and a line in tests/pythons.txt. The tests then
 * compare the row with that interpreter's own headers and opcodes.
 */
#pragma once

#include "abi/python_layout.h"

#define PYTHON_VERSIONS_TEXT "3.11 and 3.12"

/* `version` is as in PY_VERSION_HEX. False if it is not supported. */
bool python_layout_of(uint32_t version, struct python_layout *layout);
