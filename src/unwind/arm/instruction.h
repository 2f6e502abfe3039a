/*
 * What one instruction of A64, A32 or Thumb means for finding a caller: where it leads, and how it
 * moves registers and stack addresses around. Of other results it only says where they go.
 *
 * Throughout this folder, an address of Thumb code has its lowest bit set.
 */
#pragma once

#include "base/cursor.h"
#include "unwind/machine.h"

enum {
    NO_REGISTER = REGISTERS_MAX,
    TRANSFERRED_MAX = 16,
};

enum control {
    CONTROL_NEXT,
    CONTROL_CALL,   /* to `target`, or through a register if that is 0 */
    CONTROL_BRANCH, /* to `target` */
    CONTROL_JUMP,   /* to what it puts into the program counter */
    CONTROL_RETURN, /* the same, in a form that compilers use for nothing else */
    CONTROL_SWITCH, /* within the function, by a table; `target` is its first case, or 0 */
    CONTROL_SYSTEM_CALL,
    CONTROL_STOP,
};

/* Whole registers, to or from consecutive words at base + offset. */
struct transfer {
    bool is_store;
    uint8_t base, count;
    int32_t offset;
    uint8_t registers[TRANSFERRED_MAX];
};

/* target = source + amount, plus or minus `index`. A register that is absent is NO_REGISTER. */
struct assignment {
    uint8_t target, source, index;
    bool subtracts_index;
    int32_t amount;
};

struct instruction {
    uint8_t size;
    uint8_t control;
    bool is_conditional;
    uint8_t guarded; /* how many of those that follow it makes conditional */
    uint64_t target;
    struct transfer transfer; /* comes first */
    struct assignment assignment;
    uint64_t clobbered;    /* a bit for each register that gets some other value */
    uint64_t data_address; /* of constants that it reads from among the code */
    uint8_t data_size;
};

/* Registers have their DWARF numbers. The cursor's origin is an address. */
struct instruction_set {
    uint8_t alignment;
    uint64_t frame_registers; /* those that compilers use as frame pointers */
    uint8_t system_call_register;
    int32_t exit_call;
    /* An address outside the code gives CONTROL_STOP. */
    struct instruction (*decode)(struct cursor code, uint64_t address);
    /* Whether it is the kind with which a prologue saves the link register. */
    bool (*saves_link)(struct cursor code, uint64_t address);
};

extern const struct instruction_set instructions_a64, instructions_a32_and_thumb;

static inline uint64_t without_thumb_bit(uint64_t address)
{
    return address & ~UINT64_C(1);
}

static inline struct cursor code_at(struct cursor code, uint64_t address)
{
    return cursor_at(&code, without_thumb_bit(address) - code.origin);
}

/* For the decoders. */

static inline uint32_t word_at(struct cursor code, uint64_t address)
{
    code = code_at(code, address);
    return address % 4 ? 0 : cursor_u32(&code);
}

static inline uint32_t bits_of(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int32_t signed_bits_of(uint32_t word, unsigned lowest, unsigned count)
{
    return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

static inline struct instruction instruction_of_size(unsigned size)
{
    return (struct instruction){.size = (uint8_t)size, .assignment.target = NO_REGISTER};
}

static inline void clobber(struct instruction *instruction, unsigned number)
{
    instruction->clobbered |= UINT64_C(1) << number;
}

static inline void assign(struct instruction *instruction, unsigned target, unsigned source,
                          int32_t amount)
{
    instruction->assignment =
        (struct assignment){(uint8_t)target, (uint8_t)source, NO_REGISTER, false, amount};
}

static inline void assign_sum(struct instruction *instruction, unsigned target, unsigned source,
                              unsigned index, bool subtracts)
{
    instruction->assignment =
        (struct assignment){(uint8_t)target, (uint8_t)source, (uint8_t)index, subtracts, 0};
}

static inline void branch(struct instruction *instruction, enum control control, uint64_t from,
                          int32_t distance)
{
    instruction->control = (uint8_t)control;
    instruction->target = from + (uint64_t)(int64_t)distance;
}

enum indexing {
    OFFSET_ONLY,
    PRE_INDEXED,
    POST_INDEXED,
};

/* Sets where a load or store goes, and what becomes of its base. */
static inline void address_by(struct instruction *instruction, bool is_store, unsigned base,
                              int32_t offset, enum indexing indexing)
{
    instruction->transfer.is_store = is_store;
    instruction->transfer.base = (uint8_t)base;
    instruction->transfer.offset = indexing == POST_INDEXED ? 0 : offset;
    if (indexing != OFFSET_ONLY)
        assign(instruction, base, base, offset);
}

/* Adds a register to the load or store. Only a whole one can hold an address. */
static inline void transfer(struct instruction *instruction, unsigned number, bool is_whole)
{
    struct transfer *moved = &instruction->transfer;
    if (is_whole)
        moved->registers[moved->count++] = (uint8_t)number;
    else if (!moved->is_store)
        clobber(instruction, number);
}
