/* Gives each thread its state, and a slot in the shared memory. */
#pragma once

#include "calls/tree/stack.h"

extern __thread struct thread *own_thread;

/* Brings `own_thread` into the present epoch. NULL if its calls cannot be recorded. */
struct thread *thread_prepare(void);
/* One whose calls the stackwell process ignores, or NULL. */
struct thread *thread_for_calibration(void);

/*
 * Between two regions: waits until no hook uses the shared memory any more, and frees what the
 * threads that have ended have left.
 */
void threads_retire(void);

/* Those of this process that have had a slot. Some may have ended. */
void threads_visit(void (*visit)(struct thread *thread));
/* The larger pieces of their memory. One that starts at 0 is not there. */
void threads_visit_ranges(void (*visit)(struct own_range range, void *context), void *context);
