/*
 * The table of functions that Go 1.18 and later keep in every program, stripped or not, for their
 * own tracebacks.
 */
#pragma once

#include "process/binary.h"

struct go_function {
    uint64_t start, end;
    const char *name;     /* lives as long as the table */
    bool is_outermost;    /* a traceback ends here */
    bool switches_stacks; /* it sets the stack pointer to something of its own */
    bool has_depth;
    uint32_t depth; /* how far it has moved the stack pointer at the address */
};

struct go_functions;

/* Retains the binary. NULL if it has no such table. */
struct go_functions *go_functions_new(struct binary *binary);
void go_functions_free(struct go_functions *functions);

/* By ELF address. False outside Go's own code. */
bool go_functions_find(const struct go_functions *functions, uint64_t address,
                       struct go_function *function);
