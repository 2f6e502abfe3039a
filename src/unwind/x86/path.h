/*
 * One way through x86-64 instructions, with each register as an expression in the registers at its
 * start. flow.c chooses the ways.
 */
#pragma once

#include "unwind/x86/flow.h"

#include <Zydis/Zydis.h>

enum {
    SAVES_MAX = 12,
    CALLS_MAX = 4,
    WORD = 8,
    NO_REGISTER = X86_RIP,
};

/* base + offset or, once loaded, the word there plus `addend`. The base is as at the start. */
struct value {
    enum {
        UNKNOWN,
        COMPUTED,
        LOADED
    } kind;
    int base;
    int64_t offset, addend;
};

struct save {
    struct value address, value;
};

struct path {
    uint64_t address;
    struct value registers[NO_REGISTER + 1];
    struct save saves[SAVES_MAX]; /* what this path has written that a return could need */
    size_t save_count;
    /* The calls made with the least on the stack; 0 stands for an indirect one. */
    struct value call_level;
    uint64_t callees[CALLS_MAX];
    size_t callee_count;
};

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_decode(const struct code_place *place, uint64_t address, struct instruction *instruction);

struct path x86_path_from(uint64_t address);
/* Applies what it does to registers and the stack. `path` is already past the instruction. */
void x86_path_execute(struct path *path, const struct instruction *instruction);
void x86_path_note_call(struct path *path, uint64_t callee);

static inline struct value plus(struct value value, int64_t amount)
{
    *(value.kind == LOADED ? &value.addend : &value.offset) += amount;
    return value;
}

static inline bool same_address(struct value a, struct value b)
{
    return a.kind == COMPUTED && b.kind == COMPUTED && a.base == b.base && a.offset == b.offset;
}

/* Where a direct call or jump leads, or 0. `path` is already past the instruction. */
static inline uint64_t destination(const struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? path->address + operand->imm.value.u : 0;
}
