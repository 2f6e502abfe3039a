#include "heap/base/peek.h"

#include "sampler/base/memory_reader.h"

enum {
    KNOWN_BLOCKS = 256
};

static volatile uintptr_t readable[KNOWN_BLOCKS];

bool is_peekable(uintptr_t address)
{
    uintptr_t block = address / BLOCK_SIZE;
    if (block && readable[block % KNOWN_BLOCKS] != block && is_readable(address))
        readable[block % KNOWN_BLOCKS] = block;
    return block && readable[block % KNOWN_BLOCKS] == block;
}

uintptr_t peek(uintptr_t address)
{
    return address % sizeof address == 0 && is_peekable(address)
               ? *(const volatile uintptr_t *)address
               : 0;
}

void peek_forget(uintptr_t start, uintptr_t end)
{
    uintptr_t first = start / BLOCK_SIZE;
    for (uintptr_t i = 0; i < KNOWN_BLOCKS && first + i <= end / BLOCK_SIZE; i++)
        if (readable[(first + i) % KNOWN_BLOCKS] - first <= (end - start) / BLOCK_SIZE)
            readable[(first + i) % KNOWN_BLOCKS] = 0;
}
