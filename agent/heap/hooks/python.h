/* Wraps the allocators of CPython's three domains, which serve small objects without malloc(). */
#pragma once

#include "abi/heap.h"

/* Call it at each sample. It wraps them once the interpreter has started, and again if it must. */
void python_keep_wrapped(struct heap_memory *memory);
