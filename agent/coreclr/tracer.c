#include "coreclr/tracer.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define LOOK_UP(name) &&(found.name = dlsym(library, "stackwell_calls_" #name))
/* The stack pointer of the method that has called the hook. */
#define FRAME ((uintptr_t)__builtin_dwarf_cfa())

struct tracer tracer;
static _Atomic bool is_counting, has_told_of_tail_call;

bool tracer_find(void *library)
{
    struct tracer found;
    if (true TRACER_FUNCTIONS(LOOK_UP))
        tracer = found;
    return tracer_is_found();
}

bool tracer_is_found(void)
{
    return tracer.active;
}

void tracer_note_tail_call(void)
{
    if (has_told_of_tail_call)
        return;
    has_told_of_tail_call = true;
    tracer.state_fact(CALLS_DOTNET_TAIL_CALLS);
}

static bool counts(void)
{
    return atomic_load_explicit(&is_counting, memory_order_relaxed);
}

uintptr_t tracer_enter(uintptr_t id)
{
    if (counts())
        tracer.enter((uint32_t)id, FRAME);
    return FRAME;
}

uintptr_t tracer_resume(uintptr_t id)
{
    if (counts())
        tracer.resume((uint32_t)id, FRAME);
    return FRAME;
}

uintptr_t tracer_leave(uintptr_t frame)
{
    if (counts())
        tracer.unwind(frame);
    return 0;
}

uintptr_t tracer_leave_for_tail_call(uintptr_t frame)
{
    if (counts())
        tracer_note_tail_call();
    return tracer_leave(frame);
}

void tracer_start_counting(void)
{
    has_told_of_tail_call = false;
    is_counting = true;
}

void tracer_end_counting(void)
{
    is_counting = false;
}

/* Through pointers, as a rewritten method calls them. */
static void make_calls(void *id, bool hooked)
{
    il_hook *volatile enter = tracer_enter;
    il_hook *volatile leave = tracer_leave;
    for (volatile int i = 0; i < CALLS_PER_CALIBRATION; i++)
        if (hooked)
            leave(enter(*(uint32_t *)id));
}

void tracer_calibrate(uint32_t id)
{
    if (counts())
        tracer.calibrate(HOOK_DOTNET, WAY_USUAL, make_calls, &id);
}
