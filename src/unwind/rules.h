/* How to get from one frame to its caller, whatever the source of that knowledge. */
#pragma once

#include "unwind/machine.h"

enum rule_kind {
    RULE_SAME, /* the caller has the same value */
    RULE_UNDEFINED,
    RULE_VALUE,  /* base + offset */
    RULE_STORED, /* the word at base + offset */
    RULE_EXPRESSION_VALUE,
    RULE_EXPRESSION_STORED,
};

/* As a rule's base: the canonical frame address, which is the caller's stack pointer. */
#define BASE_CFA 0xff

struct rule {
    uint8_t kind;
    uint8_t base;   /* a register of the frame being left, or BASE_CFA */
    uint8_t target; /* the caller's register that this rule gives */
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression; /* borrowed from the unwind table */
    };
};

/* The rules at one address, while they are worked out. A zeroed set changes no register. */
struct rule_set {
    struct rule cfa;
    int32_t cfa_addend; /* added to what `cfa` gives */
    uint8_t return_register;
    bool signal_frame;       /* the caller was interrupted: its address is not a return address */
    uint64_t function_start; /* 0 if it is not known */
    struct rule registers[REGISTERS_MAX];
};

static inline struct rule rule_of(enum rule_kind kind, unsigned base, int64_t offset)
{
    return (struct rule){.kind = (uint8_t)kind, .base = (uint8_t)base, .offset = offset};
}
