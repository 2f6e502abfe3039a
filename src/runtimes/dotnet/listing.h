/*
 * Gets the list of a .NET runtime's methods. A command is told by variables to write a jitdump. Any
 * other process is asked through EventPipe (follower.h), since a dump that is enabled later leaks
 * a descriptor in .NET 8, and can deadlock .NET 10. The user's own settings and files stay as they
 * are. A jitdump has nothing that leads to lines, so the follower runs beside it too.
 */
#pragma once

#include "runtimes/runtime.h"

void dotnet_prepare(struct preparation *preparation);
void dotnet_join(struct jit_process *process);
void dotnet_refresh(struct jit_process *process);
bool dotnet_describe(struct jit_process *process, const struct code_sighting *sighting);
void dotnet_leave(struct jit_process *process);
