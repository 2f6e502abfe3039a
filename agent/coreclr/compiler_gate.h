/*
 * Keeps the runtime's compiler idle while methods are given new versions.
 *
 * A compilation may be about to inline a method at the moment when that gets one. The runtime then
 * asks for ReJIT by itself, and in .NET 8 that deadlocks with our request, or crashes.
 */
#pragma once

#include "coreclr/callbacks.h"

#include <stdbool.h>

void compiler_gate_prepare(callback_table callbacks);
/* Call it as soon as MONITOR_JIT_COMPILATION is on. */
void compiler_gate_watch(void);
/* Waits until nothing is being compiled, and holds up what comes next. False if it gives up. */
bool compiler_gate_close(void);
void compiler_gate_open(void);
