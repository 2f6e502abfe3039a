#include "capture/calls/call_ring.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    OPEN_CALLS_MAX = 1 << 24,
    /* A hook that a signal handler has jumped out of can leave an entry without an exit. */
    UNMATCHED_MAX = 16,
};

void wake_waiters(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void pass_on(struct thread_reader *thread, enum event_kind kind,
                    const struct open_call *call, bool continued)
{
    const struct call_context *context = thread->reader->context;
    struct event event = {
        .kind = kind,
        .thread = thread_reader_row(thread),
        .cpu = CPU_UNKNOWN,
        .time = thread->latest_time,
        .call = {context->type, thread->nodes.items[call->node].stack, continued},
    };
    if (context->tracing->timeline)
        thread->reader->host->emit(thread->reader->host, &event);
    struct call_listener *listener = context->tracing->listener;
    if (listener)
        listener->hear(listener, context->profile, &event, thread->open.count,
                       thread->latest_time - call->time);
}

static void advance_to(struct thread_reader *thread, uint64_t ticks)
{
    thread->latest_time =
        max_u64(thread->latest_time, call_clock_time(&thread->reader->context->clock, ticks));
}

static void leave_down_to(struct thread_reader *thread, size_t depth)
{
    while (thread->open.count > depth)
        pass_on(thread, EVENT_LEAVE, &thread->open.items[--thread->open.count], false);
}

static void enter(struct thread_reader *thread, const struct node_copy *node, bool continued)
{
    struct call_context *context = thread->reader->context;
    if (thread->open.count == OPEN_CALLS_MAX) {
        thread->reader->lost++;
        return;
    }
    struct open_call call = {(uint32_t)(node - thread->nodes.items), thread->latest_time};
    pass_on(thread, EVENT_ENTER, &call, continued);
    vector_push(&thread->open, call);
    context->calls[node->kind] += context->tracing->timeline && !continued;
}

static void leave(struct thread_reader *thread, const struct node_copy *node)
{
    size_t count = thread->open.count;
    for (size_t depth = count; depth-- > count - min_u64(count, UNMATCHED_MAX);)
        if (&thread->nodes.items[thread->open.items[depth].node] == node) {
            leave_down_to(thread, depth);
            return;
        }
}

static bool peek(struct record_queue *queue, uint64_t *time)
{
    struct thread_reader *thread = CONTAINER_OF(queue, struct thread_reader, queue);
    if (thread->tail == thread->head)
        return false;
    thread->next = thread->ring[thread->tail & thread->ring_mask];
    *time = thread->next.time;
    return true;
}

static void consume(struct record_queue *queue)
{
    struct thread_reader *thread = CONTAINER_OF(queue, struct thread_reader, queue);
    thread->tail++;
    const struct node_copy *node = thread_reader_node(thread, thread->next.node);
    advance_to(thread, thread->next.time);
    if (!node || node->kind == HOOK_KIND_COUNT)
        thread->reader->context->is_damaged = true;
    else if (thread->next.kind == CALL_LEFT)
        leave(thread, node);
    else
        enter(thread, node, thread->next.kind == CALL_CONTINUED);
    /* The thread can go on while we do. */
    if (!(thread->tail & thread->ring_mask / 4))
        thread_reader_free_room(thread);
}

void call_ring_init(struct thread_reader *thread, uint32_t slot)
{
    thread->queue = (struct record_queue){peek, consume};
    if (thread->reader->context->mode != CALLS_TIMELINE)
        return;
    thread->ring = thread->reader->memory->events + calls_ring_start(slot);
    thread->ring_mask = calls_ring_size(slot) - 1;
}

void call_ring_look(struct thread_reader *thread)
{
    if (!thread->ring)
        return;
    thread->head = thread->shared->head;
    if (thread->head - thread->tail <= thread->ring_mask + 1)
        return;
    thread->reader->context->is_damaged = true;
    thread->tail = thread->head;
}

void thread_reader_free_room(struct thread_reader *thread)
{
    struct call_thread *shared = thread->shared;
    if (!thread->ring || shared->tail == thread->tail)
        return;
    uint32_t before = atomic_exchange(&shared->tail, thread->tail);
    if (shared->head - before > thread->ring_mask / 2)
        wake_waiters(&shared->tail);
}

void call_ring_finish(struct thread_reader *thread)
{
    for (uint64_t time; peek(&thread->queue, &time);)
        consume(&thread->queue);
    thread_reader_free_room(thread);
    advance_to(thread, thread->seen_alive);
    leave_down_to(thread, 0);
}
