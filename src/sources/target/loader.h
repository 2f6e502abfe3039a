/* Reads the counts of another process's dynamic loader. See abi/loader.h. */
#pragma once

#include "abi/loader.h"
#include "process/binary.h"

/* Where they are. Zeros if that is not known. */
struct loader {
    uint64_t state;
    uint32_t loads_offset;
};

/* Zeros unless the binary is glibc's loader, of our own word size. */
struct loader loader_in(const struct binary *binary, uint64_t bias);
/* 0 if it cannot be read. */
uint32_t loader_read_stamp(const struct loader *loader, int32_t tid);
