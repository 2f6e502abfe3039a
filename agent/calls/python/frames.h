/*
 * Reads the interpreter's frames of the calling thread in place. The C API would make an object of
 * each, which takes longer than the rest of a hook.
 */
#pragma once

#include "calls/python/api.h"

void frames_prepare(void);
/*
 * A hook begins with this, and the state of its own thread. Gives the innermost frame, or 0 if
 * there is none or the version is not known.
 */
uintptr_t frames_of_thread(void *state);

/* The rest need this. */
bool frames_are_known(void);
/* Whether it is running on this thread. It need not be a frame any more. */
bool frames_include(uintptr_t frame);
uintptr_t frame_of_object(object *frame_object);
object *frame_code(uintptr_t frame);
