/* Tells the stackwell process of births and deaths. The caller holds the connection. */
#pragma once

#include "abi/heap.h"

/* Makes the slot live, and gives the block that is in it now. */
struct heap_block record_new_block(struct heap_memory *memory, uint32_t slot, uint64_t size,
                                   uint64_t count);
/* Sends a block with the caller's stack. On failure the slot is not live any more. */
bool record_birth(struct heap_memory *memory, struct heap_block block);
/* `remnants` are two from record_new_block(), or NULL. */
void record_death(struct heap_memory *memory, uint32_t slot, const struct heap_block *remnants);
/* A short program would end before the stackwell process has read its size. */
void record_last_sizes(struct heap_memory *memory);
void record_end(struct heap_memory *memory);
