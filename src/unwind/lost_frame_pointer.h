/*
 * Unwinds a thread whose frame pointer is unknown, as that of a blocked thread is from outside.
 *
 * The rules bring it back where a callee has saved it. If a frame needs it before that, it is
 * worked out from the size that the function's code gives its frame. With alloca() there is no such
 * size, and the stack is searched for the frame's record, with care for those of calls long past.
 */
#pragma once

#include "unwind/unwinder.h"

/* The same as unwind() if the registers have the frame pointer. */
enum gap unwind_with_any_frame_pointer(struct unwinder *unwinder, const struct registers *registers,
                                       size_t limit);
