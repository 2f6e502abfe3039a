/*
 * The methods that are precompiled into an assembly, from the file itself. A perf map has none of
 * them, and EventPipe only those that had run when it was asked.
 */
#pragma once

#include "runtimes/dotnet/method_lines.h"
#include "runtimes/dotnet/pe_image.h"
#include "runtimes/runtime.h"

struct precompiled_method {
    uint64_t start, end; /* in the file */
    uint32_t method;     /* its row in the metadata */
    uint32_t function;   /* and in the table of precompiled functions */
};

typedef VECTOR(struct precompiled_method) precompiled_methods;

/* Those that the assembly defines itself, in the order of their code. The caller frees them. */
precompiled_methods ready_to_run_methods(const struct pe_image *image);
/* Leaves the map empty if the file's is damaged, or of a later version than .NET 10's. */
void ready_to_run_add_map(const struct pe_image *image, const struct precompiled_method *method,
                          il_map *map);

/* It spells their names as a jitdump does. */
extern const struct precompiled_row ready_to_run_row;
