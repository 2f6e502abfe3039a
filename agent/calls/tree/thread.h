/* What the hooks keep for one thread: its open calls, its tree and its ring. */
#pragma once

#include "abi/calls_machine.h"
#include "calls/tree/tree.h"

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
    uintptr_t call_site; /* the return address; of an interpreted call, its frame or 0 */
    /* Instrumented: the hook's return address; -pg: the saved frame pointer; managed: the frame. */
    uintptr_t detail;
};

struct frame {
    struct sighting seen;
    uintptr_t site;   /* only of a call that is not recorded: its callees count as made there */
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

enum {
    DEFERRED_FIRST = 48,
    DEFERRED_MAX = CALLS_SCALE << 16,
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
    uint32_t room; /* the events that fit before the tail has to be looked at again */

    struct frame *frames;
    uint32_t life;
    uint32_t slot;
    uint32_t returns_to_root;
    uint32_t
        calibration_function; /* the id of every function in a calibration; 0 to leave it out */
    uintptr_t signal_stack, signal_stack_size; /* as last seen */
    _Atomic bool has_timer;
    bool has_tried_timer;
    bool is_end_watched; /* by thread_end.h */
    int timer;
    uint64_t ticked; /* its CPU time by the kernel's ticks, at the latest sample */
    char *tick_stack;
    /* A few are enough for samples. The rest have room only once they are needed. */
    struct deferred_step first_deferred[DEFERRED_FIRST];
    struct deferred_step *_Atomic more_deferred;
};

/* For a call that the tree has no edge for yet. It may wait for the stackwell process. */
struct callee thread_find_callee(struct thread *thread, uintptr_t key, uintptr_t site,
                                 enum frame_kind kind);
/* A callback, which the layer of the hooks defines. */
void before_new_native_function(void);
/*
 * Callbacks, which the layer of Python defines. The position of a frame is never a line's number,
 * and is 0 unless the frame is running on this thread. If `is_innermost`, it must be the last one.
 */
uintptr_t interpreted_position(uintptr_t frame, bool is_innermost);
uint32_t interpreted_line(uintptr_t frame);
bool thread_resize_stack(struct thread *thread, size_t count);
bool thread_grow_stack(struct thread *thread);
/* The thread may have ended. */
void thread_delete_timer(struct thread *thread);
void thread_note_name(struct thread *thread);
/* Looks up where the thread's signal stack is now. */
void thread_find_signal_stack(struct thread *thread);

ALWAYS_INLINE bool is_interpreted(const struct frame *frame)
{
    return frame->kind == FRAME_MANAGED && frame->seen.call_site;
}

ALWAYS_INLINE bool is_on_signal_stack(const struct thread *thread, uintptr_t address)
{
    return address - thread->signal_stack < thread->signal_stack_size;
}
