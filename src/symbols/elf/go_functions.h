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

/* A function that is active at an address. Its strings live as long as the table. */
struct go_frame {
    const char *name;
    const char *file;
    uint32_t line;       /* of the instruction, or of the call to the next */
    uint32_t first_line; /* 0 before Go 1.20 */
};

/*
 * Fills in the functions that are inlined at the address, innermost first, and then the real one's
 * file and line. * Gives their count, which is 0 if the table is damaged or there are more than
 * `room`.
 */
size_t go_functions_locate(const struct go_functions *functions, uint64_t address,
                           struct go_frame *frames, size_t room);
/* The file and the first line of the real function, which hold also for the padding after it. */
struct go_frame go_functions_define(const struct go_functions *functions, uint64_t address);
