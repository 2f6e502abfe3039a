/* The functions of this process, by id. Nothing here locks, so a fork can come at any time. */
#pragma once

#include "calls/base/link.h"
#include "calls/base/own_memory.h"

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
/* Retires those whose library is gone. It uses the loader. */
void functions_retire_unloaded(void);
/* For a runtime's function, as stackwell_calls_define() but whatever --only says. */
uint32_t function_define(enum hook_kind kind, const char *name, const char *origin, uint32_t line);
