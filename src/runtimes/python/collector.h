/*
 * Finds CPython's garbage collector in a file without symbols.
 *
 * Its flag in the interpreter's state would not do. That does not say where in a stack the
 * collector begins, and it stays set while a finalizer lets other threads run. So we take the
 * functions that refer to the collector's debug message: the compiler may have made several copies.
 */
#pragma once

#include "runtimes/interpreter.h"

/* Fills in `collector`. */
void python_find_collector(struct binary *binary, Elf *elf, struct unwind_table *table,
                           struct interpreter *interpreter);
