/*
 * Traces through the Enter and Leave hooks that the runtime's compiler puts in. That works only
 * from the start of a process, and only where machine.h has its stubs.
 */
#pragma once

#include "coreclr/callbacks.h"
#include "coreclr/method.h"

/* Without the tracer, the calls go to the log. */
bool enter_leave_start(callback_table callbacks);

/*
 * The stubs lead to these: they touch no vector register, and keep errno. A call is known by its
 * frame, which is its caller's stack pointer. That still holds after an exception has skipped some
 * Leaves.
 */

void open_call(const struct method *method, uintptr_t frame);
/* Ends the call with this frame, and all that are deeper in the stack. */
void close_calls(uintptr_t frame);
/* The same, for a call whose frame is about to be its callee's. */
void replace_call(uintptr_t frame);
