/* Makes frames of what the walker (abi/python_walk.h) has found. */
#pragma once

#include "runtimes/interpreter.h"

extern const struct interpreter_row python_interpreter_row;
