/* The names and lines of the addresses in a .nettrace file, from the events that describe its
 * methods. */
#pragma once

#include "runtimes/dotnet/assemblies.h"
#include "runtimes/dotnet/method_events.h"
#include "symbols/jit/jit_list.h"
#include "unwind/chain.h"

/* Zeroed and with its profile set, it is empty. */
struct nettrace_frames {
    struct profile *profile;
    struct method_events events; /* give it every event first */
    uint64_t count, unnamed_count;

    method_list methods;
    struct jit_list list;
    struct root *root;
    struct assemblies assemblies;
    struct map descriptions; /* of the methods that have been met, by their place in memory */
    struct map frames;       /* by address, method and callee */
};

void nettrace_frames_free(struct nettrace_frames *frames);

/* After the last event. Assemblies and their PDBs are sought under `symfs`, unless that is NULL. */
void nettrace_frames_index(struct nettrace_frames *frames, const char *symfs);
stack_id nettrace_stack(struct nettrace_frames *frames, const struct ready_chain *chain,
                        uint64_t time);
