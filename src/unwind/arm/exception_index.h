/*
 * The unwind tables of 32-bit ARM: .ARM.exidx, and the longer entries in .ARM.extab. They describe
 * a function's body, not its prologue or epilogues, and so are exact only where it calls out.
 */
#pragma once

#include "unwind/rules.h"

/* The origins of the cursors are addresses. They borrow their bytes. */
struct exception_index {
    struct cursor rows;
    struct cursor segment; /* the one that holds the index, and with it the longer entries */
};

/* Leaves `function_start`. False if there is no entry, or it is malformed or says CANTUNWIND. */
bool exception_index_rules(const struct exception_index *index, uint64_t address,
                           struct rule_set *rules);
