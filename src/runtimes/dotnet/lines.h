/*
 * Gives the code of a live .NET process its lines. Precompiled code has its map of IL offsets in
 * its file. That of other code comes from the follower, also where a jitdump has the name.
 */
#pragma once

#include "runtimes/dotnet/assemblies.h"

/* As `describe` of struct runtime. `may_come` is whether the follower may yet tell of the code. */
bool dotnet_add_lines(struct assemblies *assemblies, struct jit_process *process,
                      const struct code_sighting *sighting, bool may_come);
struct location dotnet_locate(const struct code_sighting *sighting, const struct jit_piece *callee);
