/*
 * The code that LLVM has compiled for an interpreter, as it does for Numba. LLVM writes no list for
 * profilers, but always registers its object files with GDB's JIT interface. That is a list in the
 * process's memory, which we read while it runs.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "symbols/jit/debug_object.h"

struct jit_process;

/* A zeroed one is empty. */
struct registered_code {
    uint64_t descriptor; /* the address of __jit_debug_descriptor; 0 until it is found */
    uint64_t next_reading, searches, size;
    struct map objects;            /* by the address of their entries */
    debug_function_list functions; /* sorted */
    struct map names;              /* of struct jit_name, by a function's start */
    struct map locations;          /* of struct location, by address */
};

void registered_code_free(struct registered_code *code);
/* After a renewal of the profile. */
void registered_code_forget_ids(struct registered_code *code);

/* Its function is 0 if no registered code has the address. */
struct location registered_code_locate(struct jit_process *process, uint64_t address);
