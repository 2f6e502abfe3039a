/* The state of a thread as the unwinder sees it: registers and copies of its stack. */
#pragma once

#include "base/cursor.h"

enum {
    REGISTERS_MAX = 33,
    /* A signal handler on an alternate stack has the interrupted stack as a second copy. */
    STACK_COPIES_MAX = 2,
};

/* Indexed by DWARF register number. */
struct registers {
    uint64_t value[REGISTERS_MAX];
    uint64_t known; /* a bit for each register */
    uint64_t pc;
};

struct stack_memory {
    /* `origin` is the address of the first byte. Pages that could not be read are zeros. */
    struct cursor copies[STACK_COPIES_MAX];
    unsigned word_size;
};

static inline bool register_get(const struct registers *registers, uint64_t number, uint64_t *value)
{
    if (number >= REGISTERS_MAX || !(registers->known >> number & 1))
        return false;
    *value = registers->value[number];
    return true;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* False if the bytes are in no copy. */
static inline bool stack_read(const struct stack_memory *memory, uint64_t address, size_t size,
                              uint64_t *value)
{
    for (int i = 0; i < STACK_COPIES_MAX; i++) {
        struct cursor cursor = cursor_at(&memory->copies[i], address - memory->copies[i].origin);
        *value = cursor_unsigned(&cursor, size);
        if (!cursor.failed)
            return true;
    }
    return false;
}
