#include "calls/python/outer_frames.h"

#include "calls/hooks/managed.h"
#include "calls/python/codes.h"
#include "calls/python/frames.h"
#include "calls/tree/hook.h"

#include <stdlib.h>

struct outer_call {
    uint32_t function;
    uintptr_t frame;
};

/* Making the objects of frames can start the collector, and so run Python code. */
static __thread bool is_listing;

ALWAYS_INLINE bool has_returned(const struct frame *frame)
{
    return is_interpreted(frame) && !frames_include(frame->seen.call_site);
}

ALWAYS_INLINE bool has_running_caller(struct thread *thread, const struct sighting *seen)
{
    (void)seen;
    return thread->top != thread->frames && !has_returned(thread->top);
}

/* An evaluator does not see those calls return. All that is sure is that their callers ran on. */
static void end_returned_calls(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    (void)seen, (void)time;
    while (has_returned(thread->top))
        stack_pop(thread, thread->shared->since);
}

/* Innermost first. The interpreter's own list leaves out its shims, whose code is not ordinary. */
static size_t list_calls(uintptr_t entered, struct outer_call **calls)
{
    size_t count = 0;
    size_t room = 0;
    object *frame_object = python.running_frame();
    python.retain(frame_object);
    while (frame_object && frame_object != python.none) {
        if (count == room) {
            struct outer_call *more = realloc(*calls, (room = 2 * room + 64) * sizeof *more);
            if (!more)
                break;
            *calls = more;
        }
        uintptr_t frame = frame_of_object(frame_object);
        if (frame != entered)
            (*calls)[count++] =
                (struct outer_call){code_facts_of(frame_code(frame)).function, frame};
        object *caller = python.attribute(frame_object, "f_back");
        python.release(frame_object);
        frame_object = caller;
    }
    python.release(frame_object);
    return count;
}

static __attribute__((noinline)) void catch_up(uintptr_t entered)
{
    hook_run(end_returned_calls, 0, 0, 0, 0);
    const struct thread *thread = own_thread;
    if (is_listing || thread->epoch != trace_link.gate->epoch || thread->top != thread->frames)
        return;
    object *type;
    object *value;
    object *traceback;
    python.fetch_error(&type, &value, &traceback);
    is_listing = true;
    struct outer_call *calls = NULL;
    size_t count = list_calls(entered, &calls);
    is_listing = false;
    python.restore_error(type, value, traceback);
    while (count--)
        open_interpreted_call(calls[count].function, calls[count].frame, CALL_CONTINUED);
    free(calls);
}

void outer_frames_follow(uintptr_t entered)
{
    if (frames_are_known() && !codes_are_calibrating() &&
        !hook_try(has_running_caller, (struct sighting){0}))
        catch_up(entered);
}
