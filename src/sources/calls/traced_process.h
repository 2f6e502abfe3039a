/* One process with the call hooks in it: its threads' lives, its mappings, and its questions. */
#pragma once

#include "sources/calls/trace_state.h"

/* Takes the arrival's memory. */
struct traced_process *traced_process_new(struct trace *trace, const struct agent_arrival *arrival);
/* Passes on all that is left, and lets the process run on without us. */
void traced_process_free(struct traced_process *process);

/* Before a drain: notes its questions, and tells whether there are any. */
bool traced_process_listen(struct traced_process *process);
/* The time, in ticks, before which it will add nothing more to its timelines. */
uint64_t traced_process_horizon(const struct traced_process *process);
/* After a drain: takes the threads that have ended, and answers. */
void traced_process_serve(struct traced_process *process);
/* Asks /proc which of its threads are still there. Gives the number of questions that took. */
size_t traced_process_check_threads(struct traced_process *process);
/* Brings `cpu_time` up to date. False if the process has been reaped. */
bool traced_process_read_cpu_time(struct traced_process *process);
/* It was there until a moment ago. */
void traced_process_end_now(struct traced_process *process);
