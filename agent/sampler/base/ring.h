/* The writing side of the shared ring. Any number of threads may write at once, without a lock. */
#pragma once

#include "abi/agent.h"

struct reservation {
    struct agent_record *record; /* NULL if the ring is full */
    uint64_t position;
};

/* `size` is that of what follows the header. */
struct reservation ring_reserve(struct agent_memory *memory, size_t size);
void ring_seal(struct reservation reservation);
