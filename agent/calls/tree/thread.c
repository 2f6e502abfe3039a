#include "calls/tree/thread.h"

#include "calls/base/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EDGES_WITH_NAME_MAX = 256,
};

bool thread_resize_stack(struct thread *thread, size_t count)
{
    size_t old_size = (size_t)(thread->last_frame + 1 - thread->frames) * sizeof(struct frame);
    struct frame *frames = thread->frames ? (void *)syscall(SYS_mremap, thread->frames, old_size,
                                                            count * sizeof *frames, MREMAP_MAYMOVE)
                                          : own_memory_reserve(count * sizeof *frames);
    if (!frames || frames == MAP_FAILED)
        return false;
    thread->top = frames + (thread->top - thread->frames);
    thread->frames = frames;
    thread->last_frame = frames + count - 1;
    return true;
}

bool thread_grow_stack(struct thread *thread)
{
    SHELTERED;
    if (thread_resize_stack(thread, 2 * (size_t)(thread->last_frame + 1 - thread->frames)))
        return true;
    trace_link.memory->lost++;
    return false;
}

static uint32_t function_of(const struct thread *thread, uintptr_t key, enum frame_kind kind)
{
    if (kind == FRAME_MANAGED)
        return function_of_key(key);
    if (thread->slot == CALLS_THREAD_OF_CALIBRATION)
        return thread->calibration_function;
    before_new_native_function();
    return function_at(thread->shared, key, kind == FRAME_GPROF ? HOOK_GPROF : HOOK_INSTRUMENTED);
}

/* The events of a timeline nest by their stacks, which a caller that changes its line would not. */
static uintptr_t site_for_node(const struct thread *thread, uintptr_t site)
{
    if (!site || thread->ring)
        return 0;
    const struct frame *caller = thread->top;
    while (!caller->is_recorded)
        caller--;
    if (!is_interpreted(caller))
        return site;
    /* Only that of `top` has just been found to be running. */
    return caller == thread->top ? interpreted_line(caller->seen.call_site) : 0;
}

struct callee thread_find_callee(struct thread *thread, uintptr_t key, uintptr_t site,
                                 enum frame_kind kind)
{
    uint64_t start = cycle_counter();
    uint32_t function = function_of(thread, key, kind);
    SHELTERED;
    struct edge edge = {key, site, thread->top->node, {NODE_UNWANTED, NODE_UNWANTED}};
    if (function)
        edge.callee =
            tree_callee(&thread->tree, edge.parent, function, site_for_node(thread, site));
    tree_remember(&thread->tree, &edge);
    /* It may have named itself by now, and may end without a return. */
    if (thread->tree.count < EDGES_WITH_NAME_MAX)
        thread_note_name(thread);
    /* The caller is not to pay for a wait for the stackwell process. */
    if (!thread->ring)
        thread->shared->since += cycle_counter() - start;
    return edge.callee;
}

void thread_note_name(struct thread *thread)
{
    int saved = errno;
    if (sandbox_allows(SYS_prctl))
        syscall(SYS_prctl, PR_GET_NAME, thread->shared->name, 0, 0, 0);
    errno = saved;
}

void thread_find_signal_stack(struct thread *thread)
{
    if (!sandbox_allows(SYS_sigaltstack))
        return;
    int saved = errno;
    stack_t stack = {0};
    syscall(SYS_sigaltstack, NULL, &stack);
    thread->signal_stack = (uintptr_t)stack.ss_sp;
    thread->signal_stack_size = stack.ss_size;
    errno = saved;
}

void thread_delete_timer(struct thread *thread)
{
    if (atomic_exchange(&thread->has_timer, false))
        syscall(SYS_timer_delete, thread->timer);
}
