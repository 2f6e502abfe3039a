/* The DWARF expressions of unwind rules. */
#pragma once

#include "unwind/machine.h"

enum evaluation {
    EVALUATED,
    EVALUATION_OFF_STACK, /* it reads memory that was not copied */
    EVALUATION_INVALID,   /* malformed, unsupported, or it needs an unknown register */
};

/* `initial`, unless NULL, is on the expression's stack at the start. */
enum evaluation expression_evaluate(struct cursor code, const struct registers *registers,
                                    const struct stack_memory *memory, const uint64_t *initial,
                                    uint64_t *result);
