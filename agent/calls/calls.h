/*
 * How a runtime reports its calls to `stackwell trace`.
 *
 * libstackwell-calls.so exports this, so that a process has one call tree whichever libraries feed
 * it. It joins by itself as it is loaded, and again after a fork. Outside a trace all of this does
 * nothing. Any thread may call anything, and errno is kept.
 */
#pragma once

#include "abi/calls.h"
#include "common/common.h"

/* Whether this process is being traced. */
EXPORTED bool stackwell_calls_active(void);
EXPORTED void stackwell_calls_state_fact(enum calls_fact fact);

/* Whether --only was given. */
EXPORTED bool stackwell_calls_are_chosen(void);
/* Whether it lets this function through. */
EXPORTED bool stackwell_calls_are_wanted(const char *name, const char *origin);
/*
 * The id of a function, the same for the same arguments, and still good after a fork. 0 if --only
 * leaves it out. `origin` is the path of a Python function's file or a .NET method's assembly.
 */
EXPORTED uint32_t stackwell_calls_define(enum hook_kind kind, const char *name, const char *origin,
                                         uint32_t line);
/* Names a wanted function whose calls are missing. Only once the process has joined a trace. */
EXPORTED void stackwell_calls_omit(enum calls_omission reason, const char *name);

/*
 * These five touch no vector register, take no lock of the C library, and ignore the id 0. `frame`
 * is a place in the stack that is lower for each inner call, or 0 if the runtime has none.
 */

EXPORTED void stackwell_calls_enter(uint32_t function, uintptr_t frame);
/*
 * Opens a call that was counted earlier, as of a generator. With a frame, it opens none inside a
 * call of the same function.
 */
EXPORTED void stackwell_calls_resume(uint32_t function, uintptr_t frame);
/* Ends the innermost open call of the function and all calls inside it, if there is one. */
EXPORTED void stackwell_calls_leave(uint32_t function);
/* Ends the innermost open call, if that is one of the function. */
EXPORTED void stackwell_calls_leave_innermost(uint32_t function);
/* Ends the open calls whose frame is at most this one, and all calls inside those. */
EXPORTED void stackwell_calls_unwind(uintptr_t frame);

/*
 * Measures what the hooks of one kind cost in one way, once. `run` makes CALLS_PER_CALIBRATION
 * calls, with or without the hooks. What the hooks see on this thread meanwhile is not recorded.
 */
EXPORTED void stackwell_calls_calibrate(enum hook_kind kind, enum call_way way,
                                        void (*run)(void *context, bool hooked), void *context);

/* For `stackwell trace -p`. One thread calls these, in this order, for each trace. */

/* Says hello on the channel. It borrows the patterns: each with a NUL, and one more at the end. */
EXPORTED bool stackwell_calls_attach(const struct agent_invitation *invitation,
                                     const char *patterns, int channel);
/* No call is counted after this, and no hook waits for the stackwell process. */
EXPORTED void stackwell_calls_stop(void);
/* Gives back the memory of the trace. */
EXPORTED void stackwell_calls_release(void);
