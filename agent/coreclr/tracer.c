#include "coreclr/tracer.h"

#include "calls/calls.h"
#include "coreclr/log.h"
#include "coreclr/machine.h"

#include <stdlib.h>

/* They are there if `stackwell trace` has preloaded them, and otherwise NULL. */
#pragma weak stackwell_calls_active
#pragma weak stackwell_calls_state_fact
#pragma weak stackwell_calls_are_chosen
#pragma weak stackwell_calls_define
#pragma weak stackwell_calls_enter
#pragma weak stackwell_calls_resume
#pragma weak stackwell_calls_unwind
#pragma weak stackwell_calls_calibrate

static bool is_logging;

bool tracer_prepare(void)
{
    is_logging = !getenv(CALLS_VARIABLE);
    return is_logging ? log_prepare() : stackwell_calls_active && stackwell_calls_active();
}

void tracer_announce_hooks(void)
{
    if (!is_logging)
        stackwell_calls_state_fact(CALLS_DOTNET_HOOKED);
}

bool tracer_chooses(void)
{
    return !is_logging && stackwell_calls_are_chosen();
}

uint32_t tracer_define(const char *name, const char *module_path)
{
    return is_logging ? 1 : stackwell_calls_define(HOOK_DOTNET, name, module_path, 0);
}

static void make_calls(void *method, bool hooked)
{
    for (int i = 0; i < CALLS_PER_CALIBRATION; i++)
        empty_method(hooked ? method : NULL);
}

void tracer_calibrate(const struct method *method)
{
    if (!is_logging)
        stackwell_calls_calibrate(HOOK_DOTNET, WAY_USUAL, make_calls, (void *)method);
}

static __attribute__((noinline)) void log_step(const struct method *entered, uintptr_t frame)
{
    call_keeping_vectors(log_take_step, &(struct log_step){frame, entered});
}

void open_call(const struct method *method, uintptr_t frame)
{
    if (is_logging)
        log_step(method, frame);
    else if (method->resumes)
        stackwell_calls_resume(method->id, frame);
    else
        stackwell_calls_enter(method->id, frame);
}

void close_calls(uintptr_t frame)
{
    if (is_logging)
        log_step(NULL, frame);
    else
        stackwell_calls_unwind(frame);
}

void replace_call(uintptr_t frame)
{
    static _Atomic bool has_told;
    if (!is_logging && !has_told) {
        has_told = true;
        stackwell_calls_state_fact(CALLS_DOTNET_TAIL_CALLS);
    }
    close_calls(frame);
}
