/*
 * Gets a .NET runtime to write its jitdump, which alone has precompiled methods too: by variables
 * for a command, and through the diagnostics socket otherwise. Whatever was switched on for us is
 * switched off again, and the user's own settings and files stay as they are.
 */
#pragma once

#include "runtimes/runtime.h"

bool dotnet_prepare(struct preparation *preparation);
void dotnet_join(struct jit_process *process);
void dotnet_refresh(struct jit_process *process);
void dotnet_leave(struct jit_process *process);
