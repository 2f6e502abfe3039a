/*
 * The timers whose samples give -pg code its time.
 *
 * Their signal is the one that glibc keeps for pthread_cancel(). A program cannot handle it, block
 * it or wait for it, so it never meets ours. The handler runs on a stack of its own.
 */
#pragma once

#include "calls/tree/thread.h"

/* For the calling thread. */
void ticks_start(struct thread *thread);
/* For all threads, and for good. */
void ticks_stop(void);
/* For the next region. */
void ticks_allow(void);
