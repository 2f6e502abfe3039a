/* The functions of this process, by id. Nothing here locks, so a fork can come at any time. */
#pragma once

#include "calls/link.h"
#include "calls/own_memory.h"

/* Stands for every function for which there was no room. */
#define FUNCTION_LOST (CALLS_GAP + 1)

bool functions_prepare(void);
struct own_range functions_range(void);
/* After a fork, the stackwell process has to be told of each again. */
void functions_forget_mappings(void);

ALWAYS_INLINE uint32_t up_to(uint32_t count, uint32_t limit)
{
    return count < limit ? count : limit;
}

/* 0 if --only leaves it out. It may wait for the stackwell process. */
uint32_t function_at(struct call_thread *asker, uintptr_t address, enum hook_kind kind);
/* Whether its code was unloaded, so that its address can now be another's. */
bool function_is_retired(uint32_t function);
