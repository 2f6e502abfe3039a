/*
 * Reads a method's body in the intermediate language (ECMA-335, II.25.4 and III). No byte of it is
 * trusted, since the runtime checks a body only when it compiles it. The CoreCLR profiler has it
 * too, so it uses nothing but the C library's string functions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum il_opcode {
    IL_NOP = 0x00,
    IL_LOAD_INT32 = 0x20,
    IL_LOAD_INT64 = 0x21,
    IL_POP = 0x26,
    IL_JUMP = 0x27, /* to another method, with the same arguments */
    IL_CALL = 0x28,
    IL_CALL_INDIRECT = 0x29,
    IL_RETURN = 0x2a,
    IL_FIRST_SHORT_BRANCH = 0x2b,
    IL_FIRST_LONG_BRANCH = 0x38, /* the same, in the same order */
    IL_SWITCH = 0x45,
    IL_CALL_VIRTUAL = 0x6f,
    IL_NEW_OBJECT = 0x73,
    IL_TO_NATIVE_INT = 0xd3,
    IL_END_HANDLER = 0xdc,
    IL_LEAVE = 0xdd,
    IL_LEAVE_SHORT = 0xde,
    IL_ESCAPE = 0xfe, /* before a second byte */
    IL_LOAD_LOCAL = 0xfe0c,
    IL_STORE_LOCAL = 0xfe0e,
    IL_TAIL = 0xfe14,
};

enum il_layout {
    IL_FAT_HEADER = 0x3,
    IL_HAS_SECTIONS = 0x8,
    IL_ZEROES_LOCALS = 0x10,
    IL_FAT_HEADER_SIZE = 12,
    IL_SECTION_OF_CLAUSES = 0x01,
    IL_FAT_SECTION = 0x40,
    IL_SECTION_HEADER_SIZE = 4,
    IL_FAT_CLAUSE_SIZE = 24,
    IL_CLAUSE_FILTER = 0x1,
    IL_CLAUSE_FAULT = 0x4, /* a handler that runs only if an exception passes */
    IL_CODE_SIZE_MAX = 4 << 20,
};

/* It borrows the bytes. */
struct il_body {
    const uint8_t *code, *clauses;
    uint32_t code_size, clause_count;
    uint32_t locals; /* the token of their signature, or 0 */
    uint16_t max_stack;
    bool zeroes_locals, has_fat_clauses;
};

/* An instruction, with its prefixes. Places are offsets in the code. */
struct il_instruction {
    uint32_t start, operand, end;
    uint16_t opcode;
    bool is_tail; /* it has the prefix "tail." */
};

/* A protected block, and its handler. */
struct il_clause {
    uint32_t flags;
    uint32_t start, size, handler_start, handler_size;
    uint32_t type_or_filter;
};

bool il_read_body(const uint8_t *bytes, size_t size, struct il_body *body);
struct il_clause il_clause_at(const struct il_body *body, uint32_t position);

/* Steps on from a zeroed instruction. False at the end of the code, or before it at a fault. */
bool il_next(const struct il_body *body, struct il_instruction *instruction);
/* The operand, which must be a token. */
uint32_t il_token(const struct il_body *body, const struct il_instruction *instruction);
/* The token that a call names. 0 for an indirect call, and for other instructions. */
uint32_t il_callee(const struct il_body *body, const struct il_instruction *instruction);
/* Whether it is a call, and the method returns right after it. */
bool il_is_last_call(const struct il_body *body, const struct il_instruction *instruction);
/* The places that it branches to. They may lie outside the code. */
uint32_t il_target_count(const struct il_body *body, const struct il_instruction *instruction);
int64_t il_target(const struct il_body *body, const struct il_instruction *instruction,
                  uint32_t position);
