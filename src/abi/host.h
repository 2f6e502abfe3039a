/*
 * How the code of this folder reaches a target's memory. Whoever includes it defines host_read().
 */
#pragma once

#include "abi/types.h"

/* Copies the target's memory, or fails without harm. */
ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address);

/* 0 if it cannot be read. */
ABI_INLINE uint64_t host_pointer(void *host, uint64_t address)
{
    uintptr_t value = 0;
    return host_read(host, &value, sizeof value, address) ? value : 0;
}
