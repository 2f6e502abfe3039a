#include "coreclr/enter_leave.h"

#include "coreclr/log.h"
#include "coreclr/machine.h"
#include "coreclr/methods.h"
#include "coreclr/tracer.h"

#include <pthread.h>

enum {
    EVENTS = MONITOR_MODULE_LOADS | MONITOR_JIT_COMPILATION | MONITOR_EXCEPTIONS
};

static bool is_logging;

static __attribute__((noinline)) void log_step(const struct method *entered, uintptr_t frame)
{
    call_keeping_vectors(log_take_step, &(struct log_step){frame, entered});
}

void open_call(const struct method *method, uintptr_t frame)
{
    if (is_logging)
        log_step(method, frame);
    else if (method->resumes)
        tracer.resume(method->id, frame);
    else
        tracer.enter(method->id, frame);
}

void close_calls(uintptr_t frame)
{
    if (is_logging)
        log_step(NULL, frame);
    else
        tracer.unwind(frame);
}

void replace_call(uintptr_t frame)
{
    if (!is_logging)
        tracer_note_tail_call();
    close_calls(frame);
}

static void make_calls(void *method, bool hooked)
{
    for (int i = 0; i < CALLS_PER_CALIBRATION; i++)
        empty_method(hooked ? method : NULL);
}

/*
 * One switch of the runtime puts hooks into what is compiled, and discards the precompiled code of
 * each module that is loaded. So it is on only while a thread needs one or the other, and most of
 * the framework keeps its code.
 */
static pthread_mutex_t switch_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned switch_holders;
static __thread uintptr_t switch_reason; /* a function or a module; the outermost, if they nest */

static void hold_switch(uintptr_t reason)
{
    if (switch_reason)
        return;
    switch_reason = reason;
    pthread_mutex_lock(&switch_lock);
    if (!switch_holders++)
        runtime_set_events(EVENTS | MONITOR_ENTER_LEAVE);
    pthread_mutex_unlock(&switch_lock);
}

static void release_switch(uintptr_t reason)
{
    if (switch_reason != reason)
        return;
    switch_reason = 0;
    pthread_mutex_lock(&switch_lock);
    if (!--switch_holders)
        runtime_set_events(EVENTS);
    pthread_mutex_unlock(&switch_lock);
}

/* The compiler has read the switch by now, and has yet to load the modules that the code uses. */
static uintptr_t map_function(clr_function function, void *unused, com_bool *has_hooks)
{
    (void)unused;
    const struct method *method = method_of(function);
    release_switch(function);
    *has_hooks = method != NULL;
    return method ? (uintptr_t)method : function;
}

static com_result module_load_started(struct com_object *self, clr_module module)
{
    (void)self;
    module_forget(module);
    if (module_is_watched(module))
        hold_switch(module);
    return COM_OK;
}

static com_result work_finished(struct com_object *self, uintptr_t module_or_function)
{
    (void)self;
    release_switch(module_or_function);
    return COM_OK;
}

/*
 * An optimized method jumps to its last callee, which then seems to be called by its caller. The
 * mark forbids that. It is safe for a method that has already run unoptimized, without such jumps;
 * one that is optimized from the start may need them so as not to overflow its stack.
 */
static com_result compilation_started(struct com_object *self, clr_function function)
{
    (void)self;
    struct method *method = method_of(function);
    if (!method)
        return COM_OK;
    struct definition definition;
    if (method_is_compiled_again(method, function) && runtime_definition(function, &definition))
        metadata_mark_no_inlining(definition);
    if (!is_logging)
        tracer.calibrate(HOOK_DOTNET, WAY_USUAL, make_calls, method);
    hold_switch(function);
    return COM_OK;
}

/* Inlined code has no hooks. */
static com_result inlining(struct com_object *self, clr_function caller, clr_function callee,
                           com_bool *is_allowed)
{
    (void)self;
    (void)caller;
    *is_allowed = !method_of(callee);
    return COM_OK;
}

/* A handler runs on top of the frames that it has left, so its own calls cannot show them gone. */
static com_result handler_entered(struct com_object *self)
{
    (void)self;
    close_calls(runtime_handler_frame());
    return COM_OK;
}

bool enter_leave_start(callback_table callbacks)
{
    static const struct hook_set hooks = {enter_stub, leave_stub, tail_call_stub};
    callbacks[SLOT_MODULE_LOAD_STARTED] = (com_function)module_load_started;
    callbacks[SLOT_MODULE_LOAD_FINISHED] = (com_function)work_finished;
    callbacks[SLOT_JIT_COMPILATION_STARTED] = (com_function)compilation_started;
    callbacks[SLOT_JIT_COMPILATION_FINISHED] = (com_function)work_finished;
    callbacks[SLOT_JIT_INLINING] = (com_function)inlining;
    callbacks[SLOT_EXCEPTION_UNWIND_FINALLY_ENTER] = (com_function)handler_entered;
    callbacks[SLOT_EXCEPTION_CATCHER_ENTER] = (com_function)handler_entered;
    is_logging = !tracer_is_found();
    if ((is_logging && !log_prepare()) || !runtime_set_events(EVENTS | MONITOR_ENTER_LEAVE) ||
        !runtime_set_hooks(map_function, &hooks))
        return false;
    /* The runtime reports a failure for hooks that are off, but takes the mask. */
    runtime_set_events(EVENTS);
    return true;
}
