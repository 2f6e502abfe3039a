/*
 * Unwind rules for aarch64 and 32-bit ARM, from the instructions. On 32-bit ARM that is the usual
 * case: compilers give C code neither tables nor a frame pointer there.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/arm/instruction.h"

enum inference arm_infer_rules(const struct code_place *place, struct rule_set *rules);

/* The number of the system call that the place is about to make, or is in; or -1. */
int32_t arm_system_call_at(const struct code_place *place);
/* Whether the place follows the system call of clone(), where a new thread starts out too. */
bool arm_is_in_clone(const struct code_place *place);
