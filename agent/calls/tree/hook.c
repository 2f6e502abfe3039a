#include "calls/tree/hook.h"

enum {
    /* The kernel puts more than this between a signal handler and what it interrupts. */
    SIGNAL_FRAME_SIZE = 512,
};

static struct deferred_step *deferred_at(struct thread *thread, uint32_t place)
{
    if (place < DEFERRED_FIRST)
        return &thread->first_deferred[place];
    return thread->more_deferred && place < DEFERRED_MAX ? &thread->more_deferred[place] : NULL;
}

/* Handlers can interrupt one another here too, but all have returned before any step is taken. */
static void defer(struct thread *thread, const struct deferred_step *step)
{
    if (thread->deferred_count >= DEFERRED_FIRST / 2 && !thread->more_deferred) {
        SHELTERED;
        if (!thread->more_deferred)
            thread->more_deferred = own_memory_reserve(DEFERRED_MAX * sizeof *step);
    }
    struct deferred_step *place = deferred_at(thread, thread->deferred_count)
                                      ? deferred_at(thread, thread->deferred_count++)
                                      : NULL;
    if (place) {
        *place = *step;
        thread->shared->deferred += step->is_call;
    } else {
        trace_link.memory->lost += step->is_call;
    }
}

void hook_take_deferred(struct thread *thread)
{
    SHELTERED;
    hook_set_busy(thread, stack_pointer());
    struct deferred_step *deferred;
    for (uint32_t i = 0; i < thread->deferred_count && (deferred = deferred_at(thread, i)); i++) {
        if (deferred->step)
            deferred->step(thread, &deferred->seen, deferred->time);
        deferred->step = NULL;
    }
    thread->shared->deferred = 0;
    thread->deferred_count = 0;
    hook_set_busy(thread, 0);
}

/* Whether the hook that is at work will never go on, if the stack pointer is now `stack`. */
static bool is_abandoned(struct thread *thread, uintptr_t stack)
{
    thread_find_signal_stack(thread);
    bool was_there = is_on_signal_stack(thread, thread->busy_at);
    if (was_there != is_on_signal_stack(thread, stack))
        return was_there;
    return stack + SIGNAL_FRAME_SIZE > thread->busy_at;
}

void hook_notice_jump(uintptr_t stack)
{
    struct thread *thread = own_thread;
    if (thread->busy_at && is_abandoned(thread, stack))
        hook_set_busy(thread, 0);
}

static void run(step_function *step, const struct sighting *seen, bool is_call)
{
    hook_notice_jump(stack_pointer());
    struct thread *thread = own_thread;
    if (thread->epoch != trace_link.gate->epoch && !(thread = thread_prepare())) {
        if (is_call && trace_link.memory && !trace_link.is_over)
            trace_link.memory->lost++;
        return;
    }
    if (thread->busy_at) {
        defer(thread, &(struct deferred_step){step, *seen, cycle_counter(), is_call});
        return;
    }
    if (hook_has_deferred(thread))
        hook_take_deferred(thread);
    hook_set_busy(thread, stack_pointer());
    /* It may have been off the CPU from one region into the next. */
    if (!trace_link.region_life || (!trace_link.is_over && thread->life == trace_link.life))
        step(thread, seen, 0);
    hook_set_busy(thread, 0);
    if (hook_has_deferred(thread))
        hook_take_deferred(thread);
}

void hook_run(step_function *step, uintptr_t key, uintptr_t stack, uintptr_t call_site,
              uintptr_t detail)
{
    run(step, &(struct sighting){key, stack, call_site, detail}, false);
}

void hook_count(step_function *step, uintptr_t key, uintptr_t stack, uintptr_t call_site,
                uintptr_t detail)
{
    run(step, &(struct sighting){key, stack, call_site, detail}, true);
}

/* A signal handler that has interrupted a hook may call exit(). */
__attribute__((destructor)) static void take_last_steps(void)
{
    struct thread *thread = own_thread;
    if (trace_link.is_over || !trace_link.gate->epoch)
        return;
    if (thread->busy_at && thread->life == trace_link.life)
        hook_take_deferred(thread);
    trace_link.memory->exited_at = cycle_counter();
}
