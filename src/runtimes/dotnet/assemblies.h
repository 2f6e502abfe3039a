/*
 * Finds the portable PDB of each assembly that a process has run, and gives methods their source.
 * A PDB is used only if it has the id that the loaded assembly asks for.
 */
#pragma once

#include "process/root.h"
#include "runtimes/dotnet/method_lines.h"
#include "runtimes/runtime.h"

/* Its owner fills in the first group. */
struct assemblies {
    const struct root *root;
    struct profile *profile; /* for notes */
    /*
     * For a live process: a file that has changed after this date may not be the one that it has
     * mapped. Unless it is 0, a source file that is newer than its PDB goes on record as edited.
     */
    uint64_t loaded_by;
    struct binary *program; /* which may have assemblies bundled in it; or NULL. It is released. */

    struct map by_build;   /* of struct assembly, by path and id */
    struct map by_mapping; /* the same, or NULL */
    VECTOR(struct method_lines *) lines;
};

void assemblies_free(struct assemblies *assemblies);

/*
 * These give `name` its file and first line, and the body of an async method or an iterator the
 * parameters of that method. The result lasts as long as `assemblies`, and is NULL without a PDB.
 */

/* `details` are those of a `struct listed_method`. */
const struct method_lines *assemblies_describe(struct assemblies *assemblies, struct cursor details,
                                               struct jit_name *name);
/* For precompiled code that starts at `start`, in a file that is mapped with `bias`. */
const struct method_lines *assemblies_describe_mapped(struct assemblies *assemblies,
                                                      const char *path, uint64_t bias,
                                                      uint64_t start, struct jit_name *name);
