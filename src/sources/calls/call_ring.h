/* The part of a call reader that reads a thread's timeline. Without one, it does nothing. */
#pragma once

#include "sources/calls/call_reader.h"

void call_ring_init(struct thread_reader *thread, uint32_t slot);
/*
 * Moves what the ring has to the queue. That is quick enough for the thread never to have to wait.
 */
void call_ring_look(struct thread_reader *thread);
/* Passes on what is in the queue, and then leaves the calls that are still open. */
void call_ring_finish(struct thread_reader *thread);

/* Wakes the threads of a target that wait for this word of its memory to change. */
void wake_waiters(_Atomic uint32_t *word);
