/* Reads the memory of another process, which takes the right to ptrace it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* Gives the number of bytes read, which end at the first page that is not readable. */
size_t read_task_memory(int32_t tid, void *copy, size_t size, uint64_t address);
/* The same for several spans, which are copied end to end. */
size_t read_task_spans(int32_t tid, void *copy, size_t size, const struct iovec *spans,
                       size_t count);
