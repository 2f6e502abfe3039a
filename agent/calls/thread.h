/* What the hooks keep for one thread: its open calls, its tree and its ring. */
#pragma once

#include "abi/calls_machine.h"
#include "calls/tree.h"

enum frame_kind {
    FRAME_ROOT,
    FRAME_INSTRUMENTED,
    FRAME_GPROF,
    FRAME_MANAGED, /* of a runtime, which reports every exit */
};

/* What a hook has seen. */
struct sighting {
    uintptr_t key;
    uintptr_t stack;     /* instrumented: the function's stack pointer; -pg: where `call_site` is */
    uintptr_t call_site; /* the return address */
    /* Instrumented: the hook's return address; -pg: the saved frame pointer; managed: the frame. */
    uintptr_t detail;
};

struct frame {
    struct sighting seen;
    uint32_t node;    /* for a call that is not recorded, its caller's */
    uint32_t charged; /* the node that elapsed time goes to */
    uint16_t kind;
    bool is_recorded;
    bool is_on_signal_stack;
};

struct thread;

/* The work of one hook. `time` is 0, unless that was put off and the stack is no longer as seen. */
typedef void step_function(struct thread *thread, const struct sighting *seen, uint64_t time);

struct deferred_step {
    step_function *step;
    struct sighting seen;
    uint64_t time;
    bool is_call;
};

struct thread {
    uint32_t epoch;
    _Atomic uint32_t deferred_count;
    uintptr_t busy_at; /* the stack pointer of the hook that is at work, or 0 */
    struct frame *top, *last_frame;
    struct call_node *nodes;
    struct call_thread *shared;
    struct tree tree;

    struct call_event *ring; /* NULL unless this is a timeline */
    uint32_t ring_mask;
    uint32_t ring_check; /* the head at which to look at the tail again */

    struct frame *frames;
    uint32_t life;
    uint32_t slot;
    uint32_t returns_to_root;
    uintptr_t signal_stack, signal_stack_size; /* as last seen */
    struct deferred_step *_Atomic deferred;
    bool has_timer, has_tried_timer;
    int timer;
};

extern __thread struct thread *own_thread;

/* Brings `own_thread` into the present epoch. NULL if its calls cannot be recorded. */
struct thread *thread_prepare(void);
/* One whose calls the stackwell process ignores, or NULL. */
struct thread *thread_for_rehearsal(void);

/* These are the rare parts of what follows. */
uint32_t thread_find_callee(struct thread *thread, const struct frame *caller, uintptr_t key,
                            enum frame_kind kind);
bool thread_grow_stack(struct thread *thread);
void thread_await_room(struct thread *thread);
void thread_note_name(struct thread *thread);

/* Looks up where the thread's signal stack is now. */
void thread_find_signal_stack(struct thread *thread);

ALWAYS_INLINE bool is_on_signal_stack(const struct thread *thread, uintptr_t address)
{
    return address - thread->signal_stack < thread->signal_stack_size;
}

/* Ends the time of the running node. A late step, or a change of CPU, never takes time back. */
ALWAYS_INLINE uint64_t thread_charge(struct thread *thread, uint32_t next, uint64_t time)
{
    struct call_thread *shared = thread->shared;
    time = time ? time : cycle_counter();
    time = time > shared->since ? time : shared->since;
    thread->nodes[shared->charged].self += time - shared->since;
    shared->since = time;
    shared->charged = next;
    return time;
}

ALWAYS_INLINE void thread_switch(struct thread *thread, enum call_event_kind kind, uint32_t node,
                                 uint32_t next, uint64_t time)
{
    if (!thread->ring) {
        thread_charge(thread, next, time);
        return;
    }
    struct call_thread *shared = thread->shared;
    uint32_t head = atomic_load_explicit(&shared->head, memory_order_relaxed);
    if (UNLIKELY(head == thread->ring_check))
        thread_await_room(thread);
    atomic_store_explicit(&shared->is_stamping, true, memory_order_relaxed);
    thread->ring[head & thread->ring_mask] =
        (struct call_event){thread_charge(thread, next, time), node, kind};
    atomic_store_explicit(&shared->head, head + 1, memory_order_release);
    atomic_store_explicit(&shared->is_stamping, false, memory_order_release);
}

/* No hook sees a -pg function return, so only a timeline, which must have an end, times it. */
ALWAYS_INLINE bool is_timed(const struct thread *thread, enum frame_kind kind)
{
    return kind != FRAME_GPROF || thread->ring;
}

ALWAYS_INLINE void thread_push(struct thread *thread, const struct sighting *seen,
                               enum frame_kind kind, enum call_event_kind how, uint64_t time)
{
    if (UNLIKELY(thread->top == thread->last_frame) && !thread_grow_stack(thread))
        return;
    struct frame *caller = thread->top;
    const struct edge *edge = tree_edge(&thread->tree, caller->node, seen->key);
    uint32_t node =
        LIKELY(edge->key) ? edge->node : thread_find_callee(thread, caller, seen->key, kind);
    struct frame *frame = caller + 1;
    *frame = (struct frame){*seen, caller->node, caller->charged,
                            kind,  false,        is_on_signal_stack(thread, seen->stack)};
    if (UNLIKELY(node == NODE_LOST)) {
        trace_link.memory->lost += how == CALL_ENTERED;
    } else if (node != NODE_UNWANTED) {
        thread->nodes[node].calls += how == CALL_ENTERED;
        frame->node = node;
        frame->is_recorded = true;
        if (is_timed(thread, kind)) {
            frame->charged = node;
            thread_switch(thread, how, node, node, time);
        }
    }
    atomic_signal_fence(memory_order_seq_cst);
    thread->top = frame;
}

ALWAYS_INLINE void thread_pop(struct thread *thread, uint64_t time)
{
    const struct frame *frame = thread->top--;
    atomic_signal_fence(memory_order_seq_cst);
    if (frame->is_recorded && is_timed(thread, frame->kind))
        thread_switch(thread, CALL_LEFT, frame->node, thread->top->charged, time);
    /* A thread names itself after its first call, and nothing tells which return is its last. */
    if (UNLIKELY(thread->top == thread->frames)) {
        uint32_t count = ++thread->returns_to_root;
        if (!(count & (count - 1)))
            thread_note_name(thread);
    }
}

/* Ends every call inside `frame`. */
void thread_unwind_to(struct thread *thread, const struct frame *frame, uint64_t time);
