#include "calls/base/link.h"
#include "calls/hooks/managed.h"
#include "calls/python/codes.h"
#include "calls/python/frames.h"
#include "calls/python/hooks.h"
#include "calls/python/outer_frames.h"

enum {
    FAST_CALL = 0x80,
    /* The others are meant for debuggers, coverage, profilers such as cProfile, and optimizers. */
    FIRST_FREE_TOOL = 3,
    LAST_FREE_TOOL = 4,
};

static object *monitoring, *disable;
static int tool;
static long events;

/* A function that is not traced then runs at full speed, but also in a later region. */
static object *reply(uint32_t function)
{
    if (function || trace_link.region_life)
        return python.none;
    python.retain(disable);
    return disable;
}

static object *open_call(object *const *arguments, ssize_t count, enum call_event_kind how)
{
    uint32_t function = count ? code_facts_of(arguments[0]).function : 0;
    uintptr_t frame = frames_of_thread(python.running_thread());
    if (trace_link.region_life)
        outer_frames_follow(frame);
    open_interpreted_call(function, frame, how);
    return reply(function);
}

static object *on_start(object *self, object *const *arguments, ssize_t count)
{
    (void)self;
    return open_call(arguments, count, CALL_ENTERED);
}

static object *on_resume(object *self, object *const *arguments, ssize_t count)
{
    (void)self;
    return open_call(arguments, count, CALL_CONTINUED);
}

static object *on_return(object *self, object *const *arguments, ssize_t count)
{
    (void)self;
    uint32_t function = count ? code_facts_of(arguments[0]).function : 0;
    stackwell_calls_leave(function);
    return reply(function);
}

/* The events of exceptions cannot be disabled. */
static object *on_throw(object *self, object *const *arguments, ssize_t count)
{
    object *result = on_resume(self, arguments, count);
    python.release(result);
    return python.none;
}

static object *on_unwind(object *self, object *const *arguments, ssize_t count)
{
    object *result = on_return(self, arguments, count);
    python.release(result);
    return python.none;
}

/* Each is named after its event. */
static struct python_method callbacks[] = {
    {"PY_START", on_start, FAST_CALL, NULL},  {"PY_RESUME", on_resume, FAST_CALL, NULL},
    {"PY_THROW", on_throw, FAST_CALL, NULL},  {"PY_RETURN", on_return, FAST_CALL, NULL},
    {"PY_YIELD", on_return, FAST_CALL, NULL}, {"PY_UNWIND", on_unwind, FAST_CALL, NULL},
};

static bool succeeded(object *result)
{
    python.release(result);
    python.clear_error();
    return result;
}

static bool register_callback(object *all_events, struct python_method *callback)
{
    object *event = python.attribute(all_events, callback->name);
    object *function = event ? python.new_function(callback, NULL, NULL) : NULL;
    bool done = function && succeeded(python.call_method(monitoring, "register_callback", "iOO",
                                                         tool, event, function));
    events |= done ? python.number_of(event) : 0;
    python.release(function);
    python.release(event);
    return done;
}

static bool prepare(void)
{
    frames_prepare();
    events = 0;
    monitoring = python.system_object("monitoring");
    if (!monitoring)
        return false;
    for (tool = LAST_FREE_TOOL;
         !succeeded(python.call_method(monitoring, "use_tool_id", "is", tool, "stackwell"));)
        if (--tool < FIRST_FREE_TOOL)
            return false;
    disable = python.attribute(monitoring, "DISABLE");
    object *all_events = disable ? python.attribute(monitoring, "events") : NULL;
    bool done = all_events;
    for (size_t i = 0; done && i < sizeof callbacks / sizeof *callbacks; i++)
        done = register_callback(all_events, &callbacks[i]);
    python.release(all_events);
    return done;
}

static bool turn_on(void)
{
    return succeeded(python.call_method(monitoring, "set_events", "il", tool, events));
}

static void turn_off(void)
{
    succeeded(python.call_method(monitoring, "set_events", "ii", tool, 0));
    succeeded(python.call_method(monitoring, "free_tool_id", "i", tool));
    python.release(disable);
}

const struct python_hooks monitoring_hooks = {prepare, turn_on, turn_off, .slows_down_all = false};
