/*
 * The hook of -pg.
 *
 * No hook tells of a return. A call stays open until a later hook or sample finds its frame gone,
 * and a sample goes to the innermost call that is left.
 */
#include "calls/hooks/calibration.h"
#include "calls/hooks/ticks.h"
#include "calls/tree/hook.h"
#include "calls/tree/liveness.h"

enum {
    /* Frames that may be gone although they lie above the new one. */
    SKIPPED_FRAMES_MAX = 8,
};

__asm__(GPROF_STUBS);
void gprof_enter(uintptr_t address, uintptr_t place, bool has_frame_pointer);

/* The saved frame pointer leads to the nearest caller that has one. NULL if that has no hook. */
ALWAYS_INLINE struct frame *find_caller(const struct thread *thread, uintptr_t pointer)
{
    struct frame *frame = thread->top;
    for (int i = 0; i < SKIPPED_FRAMES_MAX && frame->kind == FRAME_GPROF; i++, frame--) {
        if (frame->seen.stack == pointer + sizeof pointer)
            return frame;
        if (!frame->seen.detail)
            break;
    }
    return NULL;
}

static void enter(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    if (!thread->has_tried_timer)
        ticks_start(thread);
    const struct frame *caller = find_caller(thread, seen->detail);
    if (!caller) {
        thread->shared->callbacks[HOOK_GPROF]++;
        end_calls_below(thread, seen->stack + 1, time ? 0 : seen->stack, time);
        /* On aarch64 that leaves a smaller frame that was here before: its record lies higher. */
        caller = find_caller(thread, seen->detail);
    }
    if (caller)
        stack_unwind_to(thread, caller, time);
    stack_push(thread, seen, FRAME_GPROF, CALL_ENTERED, time);
}

/*
 * In a timeline, the calls that are over end as this one begins. Otherwise they are just forgotten.
 */
ALWAYS_INLINE bool try_to_enter(struct thread *thread, const struct sighting *seen)
{
    struct frame *caller = thread->has_tried_timer ? find_caller(thread, seen->detail) : NULL;
    if (!caller || (size_t)(thread->top - caller) > thread->room)
        return false;
    uint64_t time = 0;
    while (thread->ring && thread->top > caller) {
        bool is_stamped = thread->top->is_recorded;
        stack_close(thread, time);
        time = is_stamped ? thread->shared->since : time;
    }
    thread->top = caller;
    return stack_try_push(thread, seen, FRAME_GPROF, native_site(caller, seen, FRAME_GPROF), time);
}

__attribute__((noinline, used)) void gprof_enter(uintptr_t address, uintptr_t place,
                                                 bool has_frame_pointer)
{
    struct sighting seen = {address, place, word_at(place),
                            has_frame_pointer ? word_at(place - sizeof place) : 0};
    if (!hook_try(try_to_enter, seen))
        hook_count(enter, seen.key, seen.stack, seen.call_site, seen.detail);
}

void calibrate_gprof(void *context, bool hooked)
{
    enum call_way way = *(enum call_way *)context;
    uintptr_t callee = (uintptr_t)gprof_enter + way;
    /* The frame records of a callee and of its caller. */
    uintptr_t records[4] = {(uintptr_t)&records[2]};
    if (hooked)
        gprof_enter((uintptr_t)calibrate_gprof, (uintptr_t)&records[3], true);
    for (int i = 0; i < CALLS_PER_CALIBRATION; i++) {
        if (hooked)
            gprof_enter(callee, (uintptr_t)&records[1], way != WAY_CALLBACK);
        __asm__ volatile("");
    }
}

/*
 * A program linked with -pg calls these. They would take SIGPROF, and write a gmon.out without
 * calls.
 */
EXPORTED void __monstartup(unsigned long start, unsigned long end);
EXPORTED void monstartup(unsigned long start, unsigned long end)
    __attribute__((alias("__monstartup")));
EXPORTED void _mcleanup(void);

void __monstartup(unsigned long start, unsigned long end)
{
    (void)start;
    (void)end;
}

void _mcleanup(void)
{
}
