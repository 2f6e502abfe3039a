/*
 * One way through the instructions, with each register as an expression in the registers at its
 * start.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/arm/instruction.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_AFTER_CALL, /* what a call has left in the link register */
    VALUE_CONSTANT,   /* `offset` */
    VALUE_COMPUTED,   /* base + offset */
    VALUE_LOADED,     /* the word that was there at the start */
};

/* What is not in use is zero, here and in the state, so that they can be compared as bytes. */
struct value {
    uint16_t kind, base;
    int32_t offset;
};

struct path_state {
    struct value registers[NO_REGISTER + 1];
    /* The registers whose first value was put on the stack, and where from the first pointer. */
    uint64_t saved;
    int32_t slots[NO_REGISTER + 1];
};

struct path {
    uint64_t address;
    uint8_t guarded; /* the instructions that an `it` still makes conditional */
    /* A conditional instruction may have moved the stack pointer. The path takes it as not. */
    bool is_in_doubt;
    struct path_state state;
};

struct path path_from(uint64_t address);

/* The next instruction, as it acts on this path. */
struct instruction path_decode(const struct path *path, const struct code_place *place);
/* Moves past the instruction, as if it was executed but led nowhere else. */
void path_execute(struct path *path, const struct architecture *architecture,
                  const struct instruction *instruction);
/* Moves past a conditional branch or call that is not taken. */
void path_skip(struct path *path, const struct instruction *instruction);

static inline struct value first_value(unsigned number)
{
    return (struct value){VALUE_COMPUTED, (uint16_t)number, 0};
}

static inline bool is_relative_to(struct value value, unsigned number)
{
    return value.kind == VALUE_COMPUTED && value.base == number;
}

static inline bool same_value(struct value a, struct value b)
{
    return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}
