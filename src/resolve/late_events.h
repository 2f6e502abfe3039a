/*
 * For a source whose events reach us well after they have happened, as a runtime's own do. They
 * leave the resolver out of order, and the recorder sorts them in (recorder/time_order.h).
 */
#pragma once

#include "resolve/resolver.h"

/* Appends the processes that have started this runtime themselves, also if they have just ended. */
void resolver_list_runtime(const struct resolver *resolver, const struct runtime *runtime,
                           struct id_list *pids);
/* Reads the threads and mappings of a process again. A process that is gone ends with that. */
void resolver_review(struct resolver *resolver, int32_t pid, uint64_t time);

/* The row of a thread that may have ended. A tid of -1 stands for the process as a whole. */
thread_id resolver_past_thread(struct resolver *resolver, const struct moment *moment);
/* As resolver_pass_on(), but the event keeps its time. */
void resolver_pass_on_late(struct resolver *resolver, const struct event *event);
