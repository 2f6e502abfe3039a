/*
 * Places the Python frames of functions that Nuitka has compiled.
 *
 * They are in the interpreter's chain, but each is run by a native function of its own, which has
 * no symbol in a stripped program. That function keeps the address of its frame object, or of its
 * generator, for as long as it runs. So it is found by that address, in a register or on its stack.
 */
#pragma once

#include "runtimes/python/interleave.h"

/* Adds to the spans, after the interpreted frames have got theirs. */
void python_place_compiled_frames(struct python_interleaving *interleaving,
                                  const struct interpreted_stack *stack);
