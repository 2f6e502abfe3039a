#include "calls/tree/stack.h"

#include "calls/session/questions.h"

/* `room` stays 0 during the wait, for a signal handler that jumps out of it. */
static void make_room(struct thread *thread)
{
    if (thread->room)
        return;
    struct call_thread *shared = thread->shared;
    uint32_t quarter = (thread->ring_mask + 1) / 4;
    uint32_t head = shared->head;
    if (thread->slot != CALLS_THREAD_OF_CALIBRATION && head - shared->tail >= quarter) {
        link_wake();
        for (uint32_t tail; head - (tail = shared->tail) > 3 * quarter && !trace_link.is_over;)
            if (!link_await_change(&shared->tail, tail, true) && !trace_link.is_over)
                link_leave(CALLS_LEFT_UNREAD);
    }
    thread->room = quarter;
    /* The hook that is at work has to finish, but must not overwrite what is still to be read. */
    if (trace_link.is_over)
        thread->ring = NULL;
}

/*
 * Nothing tells from where native code has entered a runtime. The hook of -pg must keep the vector
 * registers, and so cannot ask the interpreter.
 */
static uintptr_t site_of(const struct frame *top, const struct sighting *seen, enum frame_kind kind)
{
    if (kind == FRAME_MANAGED)
        return seen->call_site && top->is_recorded && is_interpreted(top)
                   ? interpreted_position(top->seen.call_site, false)
                   : 0;
    if (top->kind != FRAME_MANAGED || !top->is_recorded)
        return native_site(top, seen, kind);
    return kind == FRAME_INSTRUMENTED && is_interpreted(top)
               ? interpreted_position(top->seen.call_site, true)
               : 0;
}

void stack_push(struct thread *thread, const struct sighting *seen, enum frame_kind kind,
                enum call_event_kind how, uint64_t time)
{
    if (thread->top == thread->last_frame && !thread_grow_stack(thread))
        return;
    uintptr_t site = site_of(thread->top, seen, kind);
    const struct edge *edge = tree_edge(&thread->tree, thread->top->node, seen->key, site);
    struct callee callee =
        edge->key ? edge->callee : thread_find_callee(thread, seen->key, site, kind);
    if (callee.node == NODE_LOST) {
        trace_link.memory->lost += how == CALL_ENTERED;
        callee.node = NODE_UNWANTED;
        site = 0;
    }
    make_room(thread);
    stack_open(thread, seen, kind, how, site, callee, time);
}

void stack_pop(struct thread *thread, uint64_t time)
{
    bool is_due_for_name = stack_is_due_for_name(thread);
    thread->returns_to_root += thread->top - 1 == thread->frames;
    make_room(thread);
    stack_close(thread, time);
    if (is_due_for_name)
        thread_note_name(thread);
}

void stack_unwind_to(struct thread *thread, const struct frame *frame, uint64_t time)
{
    while (thread->top > frame)
        stack_pop(thread, time);
}

void stack_continue_after_fork(struct thread *thread)
{
    const struct frame *innermost = thread->top;
    for (thread->top = thread->frames; thread->top < innermost;) {
        struct frame frame = thread->top[1];
        stack_push(thread, &frame.seen, frame.kind, CALL_CONTINUED, 0);
    }
}
