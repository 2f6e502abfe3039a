/* The names that the module `threading` has for the threads of a running process. */
#pragma once

#include "runtimes/interpreter.h"

/* As `name_threads` of a row. */
void python_name_threads(int32_t tid, struct known_interpreter known, struct map *names);
