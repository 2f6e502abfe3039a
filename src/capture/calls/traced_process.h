/* One process with the call hooks in it: its threads' lives, its mappings, and its questions. */
#pragma once

#include "capture/agent_door.h"
#include "capture/calls/call_reader.h"
#include "process/address_space.h"

/* What the processes of one trace share. */
struct trace_context {
    struct call_context calls;
    struct resolver *resolver;
    uint64_t horizon;        /* in ticks: the timelines have been passed on up to here */
    uint64_t complete_until; /* and up to here they have been taken from the rings */
    uint32_t facts;          /* of all that have ended */
    bool dotnet_lacked_hooks;
    uint64_t lost;
    struct {
        uint64_t sum, count; /* over the processes: the nanoseconds of a rehearsal */
    } costs[HOOK_KIND_COUNT];
    size_t unwanted_count; /* native functions that --only left out */
};

struct traced_process {
    struct call_host host;
    struct call_reader reader;
    struct trace_context *context;
    struct agent_arrival agent;
    bool is_introduced; /* to the resolver, which need not hear of one without calls */
    uint64_t ended_at;  /* in ticks, or 0 */
    uint32_t asked;
    uint32_t unloads;
    struct address_space mapped; /* what the resolver has been told since then, without images */
    uint64_t names_read_at;
};

/* Takes the arrival's memory. */
struct traced_process *traced_process_new(struct trace_context *context,
                                          const struct agent_arrival *arrival);
/* Passes on all that is left, and lets the process run on without us. */
void traced_process_free(struct traced_process *process);

/* Before a drain: notes its questions, and tells whether there are any. */
bool traced_process_listen(struct traced_process *process);
/* The time, in ticks, before which it will add nothing more to its timelines. */
uint64_t traced_process_horizon(const struct traced_process *process);
/* After a drain: takes the threads that have ended, and answers. */
void traced_process_serve(struct traced_process *process);
/* Asks /proc which of its threads are still there. Gives the number of questions that took. */
size_t traced_process_call_roll(struct traced_process *process);
/* It was there until a moment ago. */
void traced_process_end_now(struct traced_process *process);
