/* Where the calls go: to `stackwell trace`, or without that to the log. */
#pragma once

#include "coreclr/method.h"

/* False in a process that has inherited the variables of a trace which it cannot join. */
bool tracer_prepare(void);
void tracer_announce_hooks(void);
/* Whether it chooses the methods by name. If not, those of the application are traced. */
bool tracer_chooses(void);
/* A method's id, or 0 if it is not wanted. */
uint32_t tracer_define(const char *name, const char *module_path);
/* Measures the hooks, the first time. */
void tracer_calibrate(const struct method *method);

/*
 * These are the hooks: they touch no vector register, and keep errno. A call is known by its frame,
 * which is its caller's stack pointer. That still holds after an exception has skipped some Leaves.
 */

void open_call(const struct method *method, uintptr_t frame);
/* Ends the call with this frame, and all that are deeper in the stack. */
void close_calls(uintptr_t frame);
/* The same, for a call whose frame is about to be its callee's. */
void replace_call(uintptr_t frame);
