/*
 * Ends a thread's open calls at the moment when pthread_exit() or a cancellation ends the thread.
 * Without this, they last until the stackwell process last sees the thread in /proc.
 */
#pragma once

#include "calls/tree/thread.h"

/* For the calling thread. It may change vector registers, so not every hook can call it. */
void thread_end_watch(struct thread *thread);
