/* Reads the memory of another process, which takes the right to ptrace it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives the number of bytes read, which end at the first page that is not readable. */
size_t read_task_memory(int32_t tid, void *copy, size_t size, uint64_t address);
