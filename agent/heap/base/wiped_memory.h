/* Memory that is zero again in a forked child, also after a fork that runs no handlers. */
#pragma once

#include <stddef.h>

/* NULL on failure. */
void *wiped_memory_reserve(size_t size);
/* Zeroes this or static memory that began as zeros, and gives its pages back. It takes NULL. */
void wiped_memory_clear(void *memory, size_t size);
