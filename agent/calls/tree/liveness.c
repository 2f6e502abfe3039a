#include "calls/tree/liveness.h"

#include "calls/base/sandbox.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PAGE_SIZE_MIN = 4096,
    CHECKED_FRAMES_MAX = 8,
    /*
     * A thread's own stack ends at its thread-local storage; the first thread's, at the
     * environment.
     */
    THREAD_STACK_SIZE_MIN = 64 << 10,
    FIRST_STACK_SIZE_MIN = 64 << 20,
};

static uintptr_t first_stack;

__attribute__((constructor(101))) static void find_first_stack(void)
{
    if (own_thread_id() == getpid())
        first_stack = stack_pointer() + PAGE_SIZE_MIN;
}

static bool is_surely_mapped(uintptr_t address, uintptr_t live)
{
    return address / PAGE_SIZE_MIN == live / PAGE_SIZE_MIN ||
           first_stack - address < FIRST_STACK_SIZE_MIN ||
           (uintptr_t)&own_thread - address < THREAD_STACK_SIZE_MIN;
}

/* The frame may have been on the stack of a coroutine that is gone. */
static bool holds(uintptr_t address, uintptr_t value, uintptr_t live)
{
    if (is_surely_mapped(address, live))
        return word_at(address) == value;
    if (!sandbox_allows(SYS_process_vm_readv))
        return true;
    int saved = errno;
    uintptr_t word = 0;
    bool is_read = syscall(SYS_process_vm_readv, getpid(), &(struct iovec){&word, sizeof word}, 1,
                           &(struct iovec){(void *)address, sizeof word}, 1, 0) > 0;
    bool result = is_read ? without_signature(word) == value : errno != EFAULT;
    errno = saved;
    return result;
}

/* Code without hooks may have used the place of a frame since. */
static bool is_overwritten(const struct sighting *seen, uintptr_t live)
{
    return !holds(seen->stack, seen->call_site, live) ||
           (seen->detail && !holds(seen->stack - sizeof(uintptr_t), seen->detail, live));
}

static bool has_ended(struct thread *thread, const struct frame *frame, uintptr_t stack)
{
    if (frame->kind != FRAME_INSTRUMENTED && frame->kind != FRAME_GPROF)
        return false;
    uintptr_t place = frame->seen.stack;
    if (place < stack && stack - place > SAME_STACK_DISTANCE)
        thread_find_signal_stack(thread);
    if (frame->is_on_signal_stack != is_on_signal_stack(thread, stack) &&
        frame->is_on_signal_stack == is_on_signal_stack(thread, place))
        return frame->is_on_signal_stack;
    if (place < stack && stack - place >= OTHER_STACK_DISTANCE &&
        !is_on_signal_stack(thread, stack))
        trace_link.memory->facts |= CALLS_STACKS_SWITCHED;
    return place < stack && (frame->kind == FRAME_GPROF || stack - place < OTHER_STACK_DISTANCE);
}

/* A frame that is gone can lie untouched in a gap of a later one, so its callers have a say too. */
static const struct frame *outermost_overwritten(const struct thread *thread, uintptr_t live)
{
    const struct frame *found = NULL;
    const struct frame *frame = thread->top;
    for (int i = 0; i < CHECKED_FRAMES_MAX && frame->kind == FRAME_GPROF; i++, frame--)
        if (is_overwritten(&frame->seen, live))
            found = frame;
    return found;
}

void end_calls_below(struct thread *thread, uintptr_t stack, uintptr_t live, uint64_t time)
{
    while (has_ended(thread, thread->top, stack))
        stack_pop(thread, time);
    for (const struct frame *gone; live && (gone = outermost_overwritten(thread, live));)
        stack_unwind_to(thread, gone - 1, time);
}
