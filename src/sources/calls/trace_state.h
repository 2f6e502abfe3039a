/*
 * What the tracer keeps of its processes and their threads, and how its files call each other.
 *
 * Any byte of a process's shared memory (abi/calls.h) can be wrong, and can change while it is
 * read.
 */
#pragma once

#include "abi/calls.h"
#include "profile/durations.h"
#include "resolve/resolver.h"
#include "sources/agent/agent_socket.h"
#include "sources/calls/call_clock.h"
#include "sources/calls/tracing.h"
#include "sources/merge.h"

/* For one kind of hook, over the processes that have ended: what its cost is estimated from. */
struct hook_account {
    struct {
        uint64_t sum, count; /* the nanoseconds of a calibration */
    } costs[CALL_WAY_COUNT];
    uint64_t callbacks;             /* among the calls */
    uint64_t resumptions, left_out; /* besides them */
};

/* What the processes of one trace share. */
struct trace {
    struct profile *profile;
    const struct tracing *tracing;
    enum calls_mode mode;
    type_id type;
    struct call_clock clock;
    uint64_t calls[HOOK_KIND_COUNT];
    struct map callers_at_sites;     /* by the frame of a native call site, that of its function */
    struct duration_table durations; /* of the calls in the timelines */
    struct map resumed;              /* the frames of functions that run in several stretches */
    size_t backlog_size;             /* of all threads, in bytes */
    bool is_region, is_attached, is_damaged;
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
    struct {
        uint64_t count, named;
        struct buffer names; /* with commas between them */
    } omitted[OMISSION_COUNT];
};

struct node_copy {
    uint32_t id;
    uint32_t parent; /* its position in the same thread's list */
    stack_id stack;
    uint16_t depth;
    uint16_t kind;        /* of its hook, or HOOK_KIND_COUNT if it is no function's */
    uint64_t open_ticks;  /* of calls that never returned */
    uint64_t calls, self; /* passed on so far */
    uint64_t stated;      /* what `self` was made from */
};

struct open_call {
    uint32_t node; /* a position */
    uint64_t time;
};

/* One slot of the memory, and the thread that has it now. */
struct thread_reader {
    struct record_queue queue; /* its timeline, in ticks */
    struct traced_process *process;
    struct call_thread *shared;
    VECTOR(struct node_copy) nodes; /* parents first */

    bool is_running;
    int32_t tid;
    char name[AGENT_NAME_SIZE], stated_name[AGENT_NAME_SIZE];
    thread_id row;       /* 0 until an event needs it */
    uint64_t seen_alive; /* in ticks */

    const struct call_event *ring;
    uint32_t ring_mask, tail;
    /* The events that are out of the ring but not passed on, each relative to the one before. */
    struct buffer backlog;
    size_t backlog_position;
    uint64_t newest_ticks;
    struct call_event next; /* the first of them, if `has_next` */
    bool has_next;
    struct event latest;
    VECTOR(struct open_call) open;
};

struct traced_process {
    struct trace *trace;
    struct agent_arrival agent;
    struct call_memory *memory;
    VECTOR(struct thread_reader *) threads; /* by slot */
    VECTOR(frame_id) frames;                /* by function, or 0 */
    VECTOR(uint32_t) positions;             /* by node: one more than in its thread's list, or 0 */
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

/* One read, since the target can change the value between two. */
#define READ_ONCE(value) (*(const volatile __typeof__(value) *)&(value))

/* call_frames.c. A tid of 0 is the main thread's. */
struct moment call_frames_moment(const struct traced_process *process, int32_t tid);
/* Tells the resolver of the process, if nothing has yet. */
void call_frames_introduce(struct traced_process *process);
/* Sets `thread->row`. */
void call_frames_add_thread(struct thread_reader *thread);
/* `ticks` is when the mapping was there. */
void call_frames_map(struct traced_process *process, const struct memory_mapping *mapping,
                     uint64_t ticks);
/* 0 if there is no such function. */
frame_id call_frames_find(struct traced_process *process, uint32_t function);
/* The frame of a function, moved to the site of one of its calls (abi/calls.h). */
frame_id call_frames_at_site(struct traced_process *process, frame_id caller, uint64_t site);

/* call_ring.c. These do nothing without a timeline. */
void call_ring_init(struct thread_reader *thread, uint32_t slot);
/* Moves what the ring has to the queue, so quickly that the thread never has to wait. */
void call_ring_look(struct thread_reader *thread);
/* Passes on what is in the queue, and then leaves the calls that are still open. */
void call_ring_finish(struct thread_reader *thread);
/* Once, at the end. A generator has none, since only its stretches are timed. */
void call_ring_pass_on_durations(struct trace *trace);
/* Wakes the threads of a target that wait for this word of its memory to change. */
void wake_waiters(_Atomic uint32_t *word);

/* call_reader.c. Takes in the new threads and nodes, and empties each ring into its queue. */
void call_reader_look(struct traced_process *process);
/* Passes on what the thread has summed since the last time, if sums are wanted. */
void thread_reader_sum(struct thread_reader *thread);
/* Passes on the rest of a thread that has just ended. Its open calls last until `seen_alive`. */
void thread_reader_end(struct thread_reader *thread);

/* trace_notes.c. `unhooked` names a program that lacked the hooks, or is NULL. */
void trace_notes_add(const struct trace *trace, const char *program, const char *unhooked);

/* The node with this id in the thread's tree, or NULL. */
static inline struct node_copy *thread_reader_node(const struct thread_reader *thread, uint32_t id)
{
    const struct traced_process *process = thread->process;
    uint32_t position =
        id < process->positions.count ? process->positions.items[id] - 1 : UINT32_MAX;
    return position < thread->nodes.count && thread->nodes.items[position].id == id
               ? &thread->nodes.items[position]
               : NULL;
}

static inline thread_id thread_reader_row(struct thread_reader *thread)
{
    if (!thread->row)
        call_frames_add_thread(thread);
    return thread->row;
}
