/* One process with the call hooks in it: its threads' lives, its mappings, and its questions. */
#pragma once

#include "process/address_space.h"
#include "resolve/resolver.h"
#include "sources/agent/agent_socket.h"
#include "sources/calls/call_reader.h"

/* For one kind of hook, over the processes that have ended: what its cost is estimated from. */
struct hook_account {
    struct {
        uint64_t sum, count; /* the nanoseconds of a calibration */
    } costs[CALL_WAY_COUNT];
    uint64_t callbacks;             /* among the calls */
    uint64_t resumptions, left_out; /* besides them */
};

/* What the processes of one trace share. */
struct trace_context {
    struct call_context calls;
    struct resolver *resolver;
    uint64_t horizon;        /* in ticks: the timelines have been passed on up to here */
    uint64_t complete_until; /* and up to here they have been taken from the rings */
    uint32_t facts;          /* of all that have ended */
    const struct runtime *without_hooks; /* the first that ran so, or NULL */
    bool has_slowed_program;
    bool was_away; /* we were stopped before this drain, so what has ended may have long ago */
    uint64_t lost;
    uint64_t unsampled; /* nanoseconds */
    struct hook_account hooks[HOOK_KIND_COUNT];
    uint64_t cpu_time;     /* of all that have ended, as last seen */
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
    /* The functions up to here have their frames, if their mappings were known by then. */
    uint32_t settled;
    uint32_t noted_mapping; /* where the note is that the resolver has been told last, or 0 */
    uint64_t names_read_at;
    uint64_t cpu_time; /* as last seen, in nanoseconds; it goes on counting across an exec */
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
size_t traced_process_check_threads(struct traced_process *process);
/* Brings `cpu_time` up to date. False if the process has been reaped. */
bool traced_process_read_cpu_time(struct traced_process *process);
/* It was there until a moment ago. */
void traced_process_end_now(struct traced_process *process);
