/* Tells the unwinder what generated code is at an address, and how to get to its caller. */
#pragma once

#include "process/address_space.h"
#include "runtimes/jit/process.h"

/* Adds what the lists know of an address to its region, whose image is NULL outside any mapping. */
void jit_describe_code(struct jit_process *process, uint64_t address, uint64_t time,
                       struct code_region *region);
/*
 * Plans a step out of generated code, or out of a file that holds a runtime, and has the runtime's
 * row correct it. `process` and `callee` may be NULL.
 */
void jit_plan_step(struct jit_process *process, const struct address_space *space,
                   const struct architecture *architecture, const struct position *position,
                   const struct jit_piece *callee, struct step_plan *plan);
/* Whether a frame was left by a frame pointer that may have been its caller's. */
bool jit_may_lack_caller(struct jit_process *process, const struct native_frame *native);
