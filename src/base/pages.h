#pragma once

#include <stddef.h>

/* For new memory that is about to be filled: one system call costs far less than a fault a page. */
void pages_prefault(void *memory, size_t size);
