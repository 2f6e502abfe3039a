#pragma once

#include <stddef.h>

/* For new memory that is about to be filled: one system call costs far less than a fault a page. */
void pages_prefault(void *memory, size_t size);

/* From now on malloc() keeps large freed blocks for the next, so that a page is faulted in once. */
void pages_reuse(void);
