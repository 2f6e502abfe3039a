/* The functions of this process, by id. Nothing here locks, so a fork can come at any time. */
#pragma once

#include "calls/link.h"

/* Stands for every function for which there was no room. */
#define FUNCTION_LOST (CALLS_GAP + 1)

bool functions_prepare(void);
void functions_inherit(struct call_memory *child, const struct call_memory *parent);

/* 0 if --only leaves it out. It may wait for the stackwell process. */
uint32_t function_at(struct call_thread *asker, uintptr_t address, enum hook_kind kind);
/* Whether its code was unloaded, so that its address can now be another's. */
bool function_is_retired(uint32_t function);
