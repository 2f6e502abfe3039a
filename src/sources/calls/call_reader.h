/*
 * Turns the shared memory of one traced process (abi/calls.h) into events.
 *
 * Any byte of it can be wrong, and can change while it is read. The reader touches nothing else of
 * the process, so any bytes at all can stand in for the memory.
 */
#pragma once

#include "abi/calls.h"
#include "base/buffer.h"
#include "sources/calls/call_clock.h"
#include "sources/calls/tracing.h"
#include "sources/merge.h"

/* What the readers of one trace share. */
struct call_context {
    struct profile *profile;
    const struct tracing *tracing;
    enum calls_mode mode;
    type_id type;
    struct call_clock clock;
    uint64_t calls[HOOK_KIND_COUNT];
    size_t backlog_size; /* of all threads, in bytes */
    bool is_damaged;
};

struct call_reader;
struct thread_reader;

/* What a reader needs from the world outside the memory. */
struct call_host {
    frame_id (*native_frame)(struct call_host *host, uint64_t address);
    thread_id (*thread_row)(struct call_host *host, const struct thread_reader *thread);
    void (*emit)(struct call_host *host, struct event *event);
    /* Before the frame of a function whose mapping the hooks have noted. */
    void (*map_function)(struct call_host *host, struct call_reader *reader, uint32_t function);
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
    struct call_reader *reader;
    struct call_thread *shared;
    VECTOR(struct node_copy) nodes; /* parents first */

    bool is_running;
    int32_t tid;
    char name[AGENT_NAME_SIZE], stated_name[AGENT_NAME_SIZE];
    thread_id row;       /* 0 until an event needs it */
    uint64_t seen_alive; /* in ticks; the host keeps it up */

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

/* Fill in the first three, which it borrows. */
struct call_reader {
    struct call_context *context;
    struct call_host *host;
    struct call_memory *memory;
    VECTOR(struct thread_reader *) threads; /* by slot */
    VECTOR(frame_id) frames;                /* by function, or 0 */
    VECTOR(uint32_t) positions;             /* by node: one more than in its thread's list, or 0 */
    uint64_t lost;
};

void call_reader_free(struct call_reader *reader);

/* Takes in the new threads and nodes, and empties each ring into its thread's queue. */
void call_reader_look(struct call_reader *reader);
/* 0 if there is no such function. */
frame_id call_reader_frame(struct call_reader *reader, uint32_t function);

/* The hooks' note of a mapping: its line of /proc/PID/maps, and when that was read, in ticks. */
uint64_t call_reader_noted_mapping(const struct call_reader *reader, uint32_t text,
                                   char line[CALLS_STRING_MAX]);

/* Passes on what the thread has summed since the last time, if sums are wanted. */
void thread_reader_sum(struct thread_reader *thread);
/* Passes on the rest of a thread that has ended. Its open calls last until `seen_alive`. */
void thread_reader_end(struct thread_reader *thread);

/* For the modules of the reader: the node with this id in the thread's tree, or NULL. */
static inline struct node_copy *thread_reader_node(const struct thread_reader *thread, uint32_t id)
{
    const struct call_reader *reader = thread->reader;
    uint32_t position = id < reader->positions.count ? reader->positions.items[id] - 1 : UINT32_MAX;
    return position < thread->nodes.count && thread->nodes.items[position].id == id
               ? &thread->nodes.items[position]
               : NULL;
}

static inline thread_id thread_reader_row(struct thread_reader *thread)
{
    if (!thread->row)
        thread->row = thread->reader->host->thread_row(thread->reader->host, thread);
    return thread->row;
}
