/*
 * The hooks of -finstrument-functions.
 *
 * A function that was inlined calls them too, with the stack pointer and the return address of its
 * host. A longjmp skips the exit hook, and so does an exception in code from clang or from C.
 */
#include "calls/hooks/calibration.h"
#include "calls/hooks/thread_end.h"
#include "calls/tree/hook.h"
#include "calls/tree/liveness.h"

#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))

enum {
    SEARCH_SIZE_MAX = 16 << 10,
    USUAL_FRAME_SIZE_MAX = 4096,
};

/*
 * The place of a function's return address, which is in its frame; or `limit` if that comes first.
 */
static uintptr_t find_return_address(const struct sighting *seen, uintptr_t limit)
{
    uintptr_t place = seen->stack;
    while (place < limit && word_at(place) != seen->call_site)
        place += sizeof place;
    return place;
}

static bool is_inlined_in(const struct sighting *seen, const struct frame *host)
{
    return host->kind == FRAME_INSTRUMENTED && host->seen.call_site == seen->call_site &&
           host->seen.stack >= seen->stack;
}

/* No place in the code is entered twice on one frame, unless the first call is over. */
ALWAYS_INLINE const struct frame *find_earlier_entry(const struct thread *thread,
                                                     const struct sighting *seen)
{
    for (const struct frame *frame = thread->top; frame->seen.stack == seen->stack; frame--)
        if (frame->seen.detail == seen->detail)
            return frame;
    return NULL;
}

/*
 * Where an inlined function was left, the stack does not show; its host's later calls seemed its
 * own.
 */
static void end_late(struct thread *thread, const struct frame *frame, uint64_t time)
{
    if (frame < thread->top && frame->kind == FRAME_INSTRUMENTED &&
        frame[1].seen.stack == frame->seen.stack)
        trace_link.memory->facts |= CALLS_INLINED_EXIT_SKIPPED;
    stack_unwind_to(thread, frame, time);
}

/* Ends the calls whose frames the new one lies in. Gives the stack pointer that it goes by. */
static uintptr_t make_way(struct thread *thread, struct sighting seen, uint64_t time)
{
    uintptr_t live = time ? 0 : seen.stack;
    end_calls_below(thread, seen.stack, live, time);
    while (thread->top->kind == FRAME_INSTRUMENTED) {
        const struct frame *top = thread->top;
        uintptr_t limit = top->seen.stack;
        if (limit - seen.stack > SEARCH_SIZE_MAX ||
            (live ? find_return_address(&seen, limit) < limit : seen.stack < limit))
            break;
        if (is_inlined_in(&seen, top)) {
            seen.stack = limit;
            const struct frame *earlier = find_earlier_entry(thread, &seen);
            if (earlier)
                end_late(thread, earlier - 1, time);
            break;
        }
        stack_pop(thread, time);
    }
    return seen.stack;
}

/* In code that also has -pg, that hook has just counted this very call. */
static bool take_over_from_gprof(struct thread *thread, const struct sighting *seen)
{
    struct frame *top = thread->top;
    if (top->seen.call_site != seen->call_site || seen->detail - top->seen.key > SEARCH_SIZE_MAX)
        return false;
    top->seen = *seen;
    top->kind = FRAME_INSTRUMENTED;
    return true;
}

static void enter(struct thread *thread, const struct sighting *sighting, uint64_t time)
{
    /* A step that was put off can be taken by any kind of hook. */
    if (!thread->is_end_watched && !time)
        thread_end_watch(thread);
    thread->shared->callbacks[HOOK_INSTRUMENTED]++;
    struct sighting seen = *sighting;
    seen.stack = make_way(thread, seen, time);
    if (thread->top->kind != FRAME_GPROF || !take_over_from_gprof(thread, sighting))
        stack_push(thread, &seen, FRAME_INSTRUMENTED, CALL_ENTERED, time);
}

/* Usually the return address lies right below the frame of the innermost open call. */
ALWAYS_INLINE bool is_surely_inside_top(const struct thread *thread, const struct sighting *seen)
{
    const struct frame *top = thread->top;
    if (top->kind != FRAME_INSTRUMENTED)
        return top->kind == FRAME_ROOT;
    if (top->seen.stack == seen->stack)
        return top->seen.call_site == seen->call_site && !find_earlier_entry(thread, seen);
    return top->seen.stack - seen->stack < USUAL_FRAME_SIZE_MAX &&
           word_at(top->seen.stack - sizeof(uintptr_t)) == seen->call_site;
}

ALWAYS_INLINE bool try_to_enter(struct thread *thread, const struct sighting *seen)
{
    return is_surely_inside_top(thread, seen) &&
           stack_try_push(thread, seen, FRAME_INSTRUMENTED,
                          native_site(thread->top, seen, FRAME_INSTRUMENTED), 0);
}

/*
 * Of the open calls of the function, the one that ends is the innermost whose frame is still there.
 * If the compiler has jumped to the hook, the frame is gone already, and it is the next one in.
 */
static void leave(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    bool is_jump = seen->detail == seen->call_site;
    const struct frame *found = NULL;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--) {
        bool is_native = frame->kind == FRAME_INSTRUMENTED;
        bool is_there = is_native && frame->seen.stack >= seen->stack && !frame->is_on_signal_stack;
        if (is_there && is_jump && found)
            break;
        if (is_native && frame->seen.key == seen->key)
            found = frame;
        if (is_there && found)
            break;
        if (found && !is_native && frame->kind != FRAME_GPROF)
            break;
    }
    /* In a region, it may well have been entered before that. */
    if (!found && trace_link.region_life)
        return;
    /* It was taken for ended, or the calls that seem to be inside it are on another stack. */
    if (!found || (thread->top->kind == FRAME_INSTRUMENTED && !thread->top->is_on_signal_stack &&
                   found->seen.stack - thread->top->seen.stack >= OTHER_STACK_DISTANCE))
        trace_link.memory->facts |= CALLS_STACKS_SWITCHED;
    if (!found)
        return;
    end_late(thread, found, time);
    stack_pop(thread, time);
}

ALWAYS_INLINE bool try_to_leave(struct thread *thread, const struct sighting *seen)
{
    const struct frame *top = thread->top;
    return top->seen.key == seen->key &&
           (seen->detail == seen->call_site
                ? top[-1].kind != FRAME_INSTRUMENTED || top[-1].seen.stack >= seen->stack
                : top->seen.stack >= seen->stack) &&
           stack_try_pop(thread);
}

EXPORTED void __cyg_profile_func_enter(void *function, void *call_site);
EXPORTED void __cyg_profile_func_exit(void *function, void *call_site);

__attribute__((noinline)) void __cyg_profile_func_enter(void *function, void *call_site)
{
    struct sighting seen = {(uintptr_t)function, CALLER_STACK, (uintptr_t)call_site,
                            RETURN_ADDRESS};
    if (!hook_try(try_to_enter, seen))
        hook_count(enter, seen.key, seen.stack, seen.call_site, seen.detail);
}

__attribute__((noinline)) void __cyg_profile_func_exit(void *function, void *call_site)
{
    struct sighting seen = {(uintptr_t)function, CALLER_STACK, (uintptr_t)call_site,
                            RETURN_ADDRESS};
    if (!hook_try(try_to_leave, seen))
        hook_run(leave, seen.key, seen.stack, seen.call_site, seen.detail);
}

/* `function` is any address that stands for it, or NULL for a call without hooks. */
static __attribute__((noinline)) void empty_call(void *function)
{
    if (function) {
        __cyg_profile_func_enter(function, __builtin_return_address(0));
        __cyg_profile_func_exit(function, __builtin_return_address(0));
    }
    __asm__ volatile("");
}

static __attribute__((noinline)) void make_calibrated_calls(void *function)
{
    for (int i = 0; i < CALLS_PER_CALIBRATION; i++)
        empty_call(function);
}

void calibrate_instrumented(void *context, bool hooked)
{
    enum call_way way = *(enum call_way *)context;
    bool has_outer_call = hooked && way == WAY_CALLBACK;
    if (has_outer_call)
        __cyg_profile_func_enter(calibrate_instrumented, __builtin_return_address(0));
    make_calibrated_calls(hooked ? (char *)empty_call + way : NULL);
    if (has_outer_call)
        __cyg_profile_func_exit(calibrate_instrumented, __builtin_return_address(0));
    __asm__ volatile("");
}
