/* Reads a thread's timeline. */
#include "sources/calls/trace_state.h"

#include "abi/calls_machine.h"
#include "base/cursor.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    OPEN_CALLS_MAX = 1 << 24,
    /* A hook that a signal handler has jumped out of can leave an entry without an exit. */
    UNMATCHED_MAX = 16,
    KIND_BITS = 2,
    KIND_MASK = (1 << KIND_BITS) - 1,
};

void wake_waiters(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* One event is filled in again and again, since most of it stays the same. */
static inline void pass_on(struct thread_reader *thread, enum event_kind kind,
                           const struct open_call *call, bool continued)
{
    const struct trace *trace = thread->process->trace;
    struct event *event = &thread->latest;
    event->kind = kind;
    event->thread = thread_reader_row(thread);
    event->call.stack = thread->nodes.items[call->node].stack;
    event->call.continued = continued;
    struct call_listener *listener = trace->tracing->listener;
    if (listener)
        listener->hear(listener, trace->profile, event, thread->open.count,
                       event->time - call->time);
    if (trace->tracing->timeline)
        resolver_pass_on(trace->resolver, event);
}

static void advance_to(struct thread_reader *thread, uint64_t ticks)
{
    thread->latest.time =
        max_u64(thread->latest.time, call_clock_time(&thread->process->trace->clock, ticks));
}

static void leave_down_to(struct thread_reader *thread, size_t depth)
{
    while (thread->open.count > depth)
        pass_on(thread, EVENT_LEAVE, &thread->open.items[--thread->open.count], false);
}

static void enter(struct thread_reader *thread, const struct node_copy *node, bool continued)
{
    struct trace *trace = thread->process->trace;
    if (thread->open.count == OPEN_CALLS_MAX) {
        thread->process->trace->lost++;
        return;
    }
    struct open_call call = {(uint32_t)(node - thread->nodes.items), thread->latest.time};
    pass_on(thread, EVENT_ENTER, &call, continued);
    if (continued)
        map_insert(&trace->resumed, trace->profile->stacks.items[node->stack].frame);
    vector_push(&thread->open, call);
    trace->calls[node->kind] += trace->tracing->timeline && !continued;
}

/* No hook sees the end of a call in -pg code. */
static void time_call(struct thread_reader *thread, const struct node_copy *node, uint64_t start)
{
    struct trace *trace = thread->process->trace;
    if (node->kind != HOOK_GPROF)
        duration_table_add(
            &trace->durations, thread_reader_row(thread),
            (struct durations){trace->type, node->stack, 1, thread->latest.time - start});
}

void call_ring_pass_on_durations(struct trace *trace)
{
    vector_for_each (bucket, &trace->durations.buckets) {
        struct event event = event_of_bucket(bucket);
        if (!map_find(&trace->resumed, trace->profile->stacks.items[event.durations.stack].frame))
            resolver_pass_on(trace->resolver, &event);
    }
    duration_table_free(&trace->durations);
    map_free(&trace->resumed);
}

static void leave(struct thread_reader *thread, const struct node_copy *node)
{
    size_t count = thread->open.count;
    for (size_t depth = count; depth-- > count - min_u64(count, UNMATCHED_MAX);)
        if (&thread->nodes.items[thread->open.items[depth].node] == node) {
            time_call(thread, node, thread->open.items[depth].time);
            leave_down_to(thread, depth);
            return;
        }
}

static void take_next(struct thread_reader *thread)
{
    struct buffer *backlog = &thread->backlog;
    struct cursor rest = cursor_over(backlog->bytes, backlog->size);
    rest.position = thread->backlog_position;
    thread->has_next = cursor_remaining(&rest);
    if (!thread->has_next)
        return;
    thread->next.time += cursor_uleb(&rest);
    uint64_t word = cursor_uleb(&rest);
    thread->next.node = (uint32_t)(word >> KIND_BITS);
    thread->next.kind = word & KIND_MASK;
    thread->process->trace->backlog_size -= rest.position - thread->backlog_position;
    thread->backlog_position = rest.position;
}

static bool peek(struct record_queue *queue, uint64_t *time)
{
    const struct thread_reader *thread = CONTAINER_OF(queue, struct thread_reader, queue);
    *time = thread->next.time;
    return thread->has_next;
}

static void consume(struct record_queue *queue)
{
    struct thread_reader *thread = CONTAINER_OF(queue, struct thread_reader, queue);
    const struct node_copy *node = thread_reader_node(thread, thread->next.node);
    advance_to(thread, thread->next.time);
    if (!node || node->kind == HOOK_KIND_COUNT)
        thread->process->trace->is_damaged = true;
    else if (thread->next.kind == CALL_LEFT)
        leave(thread, node);
    else
        enter(thread, node, thread->next.kind == CALL_CONTINUED);
    take_next(thread);
}

void call_ring_init(struct thread_reader *thread, uint32_t slot)
{
    thread->queue = (struct record_queue){peek, consume};
    thread->latest = (struct event){.cpu = CPU_UNKNOWN, .call.type = thread->process->trace->type};
    if (thread->process->trace->mode != CALLS_TIMELINE)
        return;
    thread->ring = thread->process->memory->events + calls_ring_start(slot);
    thread->ring_mask = calls_ring_size(slot) - 1;
}

static void drop_what_is_read(struct thread_reader *thread)
{
    struct buffer *backlog = &thread->backlog;
    size_t rest = backlog->size - thread->backlog_position;
    if (!thread->backlog_position || rest > thread->backlog_position)
        return;
    memmove(backlog->bytes, backlog->bytes + thread->backlog_position, rest);
    backlog->size = rest;
    thread->backlog_position = 0;
    if (!rest)
        buffer_free(backlog);
}

/* A time in the future would stay in the queue for good. */
static void add_to_backlog(struct thread_reader *thread, uint32_t count)
{
    size_t room = (size_t)count * 2 * ULEB_SIZE_MAX;
    uint8_t *start = buffer_extend(&thread->backlog, room);
    uint8_t *next = start;
    const volatile struct call_event *ring = thread->ring;
    uint32_t mask = thread->ring_mask;
    uint64_t newest = thread->newest_ticks;
    uint64_t limit = cycle_counter();
    for (uint32_t place = thread->tail; count--; place++) {
        const volatile struct call_event *event = &ring[place & mask];
        uint64_t time = max_u64(newest, min_u64(event->time, limit));
        next = put_uleb(next, time - newest);
        next = put_uleb(next, (uint64_t)event->node << KIND_BITS | (event->kind & KIND_MASK));
        newest = time;
    }
    thread->newest_ticks = newest;
    thread->backlog.size -= room - (size_t)(next - start);
    thread->process->trace->backlog_size += (size_t)(next - start);
}

void call_ring_look(struct thread_reader *thread)
{
    struct call_thread *shared = thread->shared;
    drop_what_is_read(thread);
    uint32_t count = thread->ring ? shared->head - thread->tail : 0;
    if (!count)
        return;
    if (count <= thread->ring_mask + 1)
        add_to_backlog(thread, count);
    else
        thread->process->trace->is_damaged = true;
    shared->tail = thread->tail += count;
    if (shared->head - thread->tail + count > thread->ring_mask / 2)
        wake_waiters(&shared->tail);
    if (!thread->has_next)
        take_next(thread);
}

void call_ring_finish(struct thread_reader *thread)
{
    while (thread->has_next)
        consume(&thread->queue);
    drop_what_is_read(thread);
    if (thread->open.count)
        advance_to(thread, thread->seen_alive);
    leave_down_to(thread, 0);
}
