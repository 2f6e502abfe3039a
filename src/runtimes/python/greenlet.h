/*
 * Where a greenlet's stack ends.
 *
 * All greenlets of a thread take turns on its one stack. Each begins where its first caller stood,
 * and what lies above that place is left over from whichever ran last.
 */
#pragma once

#include "runtimes/runtime.h"

/* These are for CPython's row. NULL unless the file is greenlet's extension. */
void *greenlet_open(struct binary *binary);
void greenlet_close(void *state);
void greenlet_correct_step(const struct step *step, struct step_plan *plan);
