/*
 * Tells cheaply and exactly when a process has loaded or unloaded a library.
 *
 * Its mappings cannot: a rebuilt plug-in often gets the addresses, the path and even the inode of
 * the one before. But glibc's loader counts, in `_rtld_global`, how many files it has ever loaded
 * (dlpi_adds of dl_iterate_phdr) and how many it has now. musl's never unloads anything.
 */
#pragma once

#include "abi/types.h"

#define LOADER_STATE_SYMBOL "_rtld_global"

enum {
    /* A 32-bit count of the files that are loaded now follows the head of their list. */
    LOADER_PRESENT_OFFSET = sizeof(void *),
    LOADER_STATE_SIZE_MAX = 8192,
#if defined(__aarch64__)
    LOADER_LOCK_SIZE = 48,
#else
    LOADER_LOCK_SIZE = sizeof(void *) == 8 ? 40 : 24,
#endif
    LOADER_LOCK_KIND_OFFSET = sizeof(void *) == 8 ? 16 : 12,
    LOADER_LOCK_RECURSIVE = 1,
};

ABI_INLINE bool loader_has_lock_at(const uint8_t *state, uint32_t size, uint32_t offset)
{
    uint32_t kind = 0;
    if (offset + LOADER_LOCK_SIZE + sizeof(uint64_t) <= size)
        __builtin_memcpy(&kind, state + offset + LOADER_LOCK_KIND_OFFSET, sizeof kind);
    return kind == LOADER_LOCK_RECURSIVE;
}

/*
 * The offset of the count of all loads, at or after `offset`, or 0. It differs between versions,
 * but in all of them the count comes right after a row of two or three recursive mutexes.
 */
ABI_INLINE uint32_t loader_find_loads(const uint8_t *state, uint32_t size, uint32_t offset)
{
    for (; offset < size; offset += sizeof(void *)) {
        uint32_t end = offset;
        while (loader_has_lock_at(state, size, end))
            end += LOADER_LOCK_SIZE;
        if (end - offset >= 2 * LOADER_LOCK_SIZE)
            return (end + 7) & ~7U;
    }
    return 0;
}

/* A stamp has the low bits of the numbers of loads and of unloads. It is never 0 or 1. */
ABI_INLINE uint32_t loader_stamp(uint32_t loads, uint32_t present)
{
    return 1U << 31 | (loads - present) << 16 | (loads & 0xffff);
}

ABI_INLINE bool loader_has_unloaded(uint32_t stamp, uint32_t other)
{
    return (stamp ^ other) >> 16;
}

/*
 * Whether the mappings at one stamp name no address falsely at another. An address changes its
 * library only by an unload and then a load, and a load is counted only after it has mapped its
 * file.
 */
ABI_INLINE bool loader_mappings_hold(uint32_t listed, uint32_t sampled)
{
    uint32_t later_unloads = ((sampled >> 16) - (listed >> 16)) & 0x7fff;
    return !later_unloads || (later_unloads < 0x4000 && !((listed ^ sampled) & 0xffff));
}
