/* One poll of one thread: what it has done since the last, and where it is now. */
#pragma once

#include "sources/ptrace/thread_account.h"

/* Reads the thread's state, and follows a new name or an exec. False if it has ended. */
bool poll_state(struct tracked_thread *thread);
/* Makes samples too. True if it has run. It may set `has_ended`. */
bool poll_thread(struct tracked_thread *thread);
/* Makes samples of the stops that have ended. */
void poll_collect_stops(struct tracker *tracker);
