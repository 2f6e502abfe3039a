/*
 * The source line at each address of one compilation of a .NET method.
 *
 * The runtime's compiler maps code to IL only where the IL's stack is empty, and loses further
 * places as it optimizes. So a stretch of code may hold several statements, and the runtime's own
 * stack traces give all of them the line of the first. Here a stretch has a line only if the IL
 * shows that one line has nearly all its work, and a call has the line that calls such a method.
 */
#pragma once

#include "runtimes/dotnet/statements.h"

/* The code from `start` on is for the IL at `il_offset`. */
struct il_mapping {
    uint32_t start;
    int32_t il_offset; /* negative for a prologue, an epilogue and other code of no statement */
};

typedef VECTOR(struct il_mapping) il_map;

/* Takes the statements, and reorders the map, which may be empty. */
struct method_lines *method_lines_new(struct statements statements, il_map *map);
void method_lines_free(struct method_lines *lines);

/* For an instruction that was sampled. `offset` is from the start of the code. */
struct source_line method_lines_find(const struct method_lines *lines, uint64_t offset);
/* For one inside a call. `callee` is the name of the next frame, or NULL. */
struct source_line method_lines_find_call(const struct method_lines *lines, uint64_t offset,
                                          const char *callee);
