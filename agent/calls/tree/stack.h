/*
 * Opens and ends the calls of a thread.
 *
 * A hook first tries the stack_try_ functions. They call nothing, so that it need not save any
 * register, and change nothing if they fail. The others handle every case.
 */
#pragma once

#include "calls/tree/thread.h"

enum {
    PREFETCHED_EVENTS = 32
};

/* `time` is 0 for the present. */
void stack_push(struct thread *thread, const struct sighting *seen, enum frame_kind kind,
                enum call_event_kind how, uint64_t time);
void stack_pop(struct thread *thread, uint64_t time);
/* Ends every call inside `frame`. */
void stack_unwind_to(struct thread *thread, const struct frame *frame, uint64_t time);
/* The calls that were open at a fork were counted by the parent, but their time goes on here. */
void stack_continue_after_fork(struct thread *thread);

/* No hook sees a -pg function return, so only a timeline, which must have an end, times it. */
ALWAYS_INLINE bool is_timed(const struct thread *thread, enum frame_kind kind)
{
    return kind != FRAME_GPROF || thread->ring;
}

/* The site of a native call from `top`, unless that is interpreted. */
ALWAYS_INLINE uintptr_t native_site(const struct frame *top, const struct sighting *seen,
                                    enum frame_kind kind)
{
    if (UNLIKELY(!top->is_recorded))
        return top->site;
    bool is_inlined = kind == FRAME_INSTRUMENTED && top->seen.stack == seen->stack;
    return is_inlined ? seen->detail | CALLS_SITE_INLINED : seen->call_site;
}

/* Ends the time of the running node. A late step, or a change of CPU, never takes time back. */
ALWAYS_INLINE uint64_t stack_charge(struct thread *thread, uint32_t next, uint64_t time)
{
    time = time ? time : cycle_counter();
    struct call_thread *shared = thread->shared;
    uint64_t since = shared->since;
    if (LIKELY(time > since)) {
        thread->nodes[shared->charged].self += time - since;
        shared->since = since = time;
    }
    shared->charged = next;
    return since;
}

/* Needs `room`. */
ALWAYS_INLINE void stack_switch(struct thread *thread, enum call_event_kind kind, uint32_t node,
                                uint32_t next, uint64_t time)
{
    if (LIKELY(!thread->ring)) {
        stack_charge(thread, next, time);
        return;
    }
    struct call_thread *shared = thread->shared;
    thread->room--;
    atomic_store_explicit(&shared->is_stamping, true, memory_order_relaxed);
    time = stack_charge(thread, next, time);
    uint32_t head = atomic_load_explicit(&shared->head, memory_order_relaxed);
    __builtin_prefetch(&thread->ring[(head + PREFETCHED_EVENTS) & thread->ring_mask], 1);
    thread->ring[head & thread->ring_mask] = (struct call_event){time, node, kind};
    atomic_store_explicit(&shared->head, head + 1, memory_order_release);
    atomic_store_explicit(&shared->is_stamping, false, memory_order_release);
}

/* Needs `room`, and a frame to spare. */
ALWAYS_INLINE void stack_open(struct thread *thread, const struct sighting *seen,
                              enum frame_kind kind, enum call_event_kind how, uintptr_t site,
                              struct callee callee, uint64_t time)
{
    struct frame *frame = thread->top + 1;
    uint32_t node = callee.node;
    bool is_recorded = node != NODE_UNWANTED;
    bool takes_time = is_recorded && is_timed(thread, kind);
    frame->seen = *seen;
    if (!is_recorded)
        frame->site = site;
    frame->node = is_recorded ? node : frame[-1].node;
    frame->charged = takes_time ? node : frame[-1].charged;
    frame->kind = kind;
    frame->is_recorded = is_recorded;
    frame->is_on_signal_stack = is_on_signal_stack(thread, seen->stack);
    atomic_signal_fence(memory_order_seq_cst);
    thread->top = frame;
    if (is_recorded && how == CALL_ENTERED)
        thread->nodes[callee.counter].calls++;
    if (!is_recorded && kind != FRAME_MANAGED)
        thread->shared->left_out[kind == FRAME_GPROF ? HOOK_GPROF : HOOK_INSTRUMENTED]++;
    if (takes_time)
        stack_switch(thread, how, node, node, time);
}

/* Needs `room`. */
ALWAYS_INLINE void stack_close(struct thread *thread, uint64_t time)
{
    const struct frame *frame = thread->top--;
    atomic_signal_fence(memory_order_seq_cst);
    if (frame->is_recorded && is_timed(thread, frame->kind))
        stack_switch(thread, CALL_LEFT, frame->node, frame[-1].charged, time);
}

ALWAYS_INLINE bool stack_try_push(struct thread *thread, const struct sighting *seen,
                                  enum frame_kind kind, uintptr_t site, uint64_t time)
{
    const struct edge *edge = tree_edge(&thread->tree, thread->top->node, seen->key, site);
    if (UNLIKELY(!edge->key || edge->callee.node == NODE_LOST ||
                 thread->top == thread->last_frame || !thread->room))
        return false;
    stack_open(thread, seen, kind, CALL_ENTERED, site, edge->callee, time);
    return true;
}

/* A thread names itself after its first call, and nothing tells which return is its last. */
ALWAYS_INLINE bool stack_is_due_for_name(const struct thread *thread)
{
    return thread->top - 1 == thread->frames &&
           !(thread->returns_to_root & (thread->returns_to_root + 1));
}

ALWAYS_INLINE bool stack_try_pop(struct thread *thread)
{
    if (UNLIKELY(!thread->room || stack_is_due_for_name(thread)))
        return false;
    if (thread->top - 1 == thread->frames)
        thread->returns_to_root++;
    stack_close(thread, 0);
    return true;
}
