/* The object that CoreCLR loads as its profiler: an ICorProfilerCallback2, and its factory. */
#include "common/common.h"
#include "coreclr/machine.h"
#include "coreclr/methods.h"
#include "coreclr/tracer.h"

#include <pthread.h>
#include <string.h>

#define NO_INTERFACE ((com_result)0x80004002)
#define NO_SUCH_CLASS ((com_result)0x80040111)
#define CANCEL_ACTIVATION ((com_result)0x80131375)

enum callback_slot {
    SLOT_INITIALIZE = 3,
    SLOT_MODULE_LOAD_STARTED = 13,
    SLOT_MODULE_LOAD_FINISHED = 14,
    SLOT_JIT_COMPILATION_STARTED = 23,
    SLOT_JIT_COMPILATION_FINISHED = 24,
    SLOT_JIT_INLINING = 28,
    SLOT_EXCEPTION_UNWIND_FINALLY_ENTER = 64,
    SLOT_EXCEPTION_CATCHER_ENTER = 66,
    CALLBACK_SLOT_COUNT = 80
};

/* CORECLR_GUID of abi/coreclr.h. */
static const struct guid profiler_class = {
    0x5ac3e11a, 0x7d0b, 0x4c5e, {0x9f, 0x27, 0x6b, 0x1d, 0x84, 0xe0, 0xc3, 0xa9}};
static const struct guid unknown_interface = {0, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}};
static const struct guid factory_interface = {1, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}};
static const struct guid callback_interface = {
    0x176fbed1, 0xa55c, 0x4796, {0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7}};
static const struct guid callback_2_interface = {
    0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}};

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
        runtime_offer_hooks(true);
    pthread_mutex_unlock(&switch_lock);
}

static void release_switch(uintptr_t reason)
{
    if (switch_reason != reason)
        return;
    switch_reason = 0;
    pthread_mutex_lock(&switch_lock);
    if (!--switch_holders)
        runtime_offer_hooks(false);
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

static com_result initialize(struct com_object *self, struct com_object *info)
{
    (void)self;
    static const struct hook_set hooks = {enter_stub, leave_stub, tail_call_stub};
    if (!tracer_prepare() || !runtime_start(info, map_function, &hooks))
        return CANCEL_ACTIVATION;
    runtime_offer_hooks(false);
    tracer_announce_hooks();
    return COM_OK;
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
        runtime_mark_no_inlining(definition);
    tracer_calibrate(method);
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

static com_result do_nothing(void)
{
    return COM_OK;
}

/* Both objects are static, so nothing is counted. */
static uint32_t count_references(void)
{
    return 1;
}

static bool is_same(const struct guid *a, const struct guid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static com_function callbacks[CALLBACK_SLOT_COUNT];
static struct com_object profiler = {callbacks};

static com_result query_interface(struct com_object *self, const struct guid *wanted,
                                  struct com_object **result)
{
    bool has_it = is_same(wanted, &unknown_interface) ||
                  (self == &profiler ? is_same(wanted, &callback_interface) ||
                                           is_same(wanted, &callback_2_interface)
                                     : is_same(wanted, &factory_interface));
    *result = has_it ? self : NULL;
    return has_it ? COM_OK : NO_INTERFACE;
}

/* The caller removes the arguments, so a function may leave out those that it does not use. */
static com_result create_instance(struct com_object *self, struct com_object *outer,
                                  const struct guid *wanted, struct com_object **result)
{
    (void)self;
    (void)outer;
    for (size_t slot = 0; slot < CALLBACK_SLOT_COUNT; slot++)
        callbacks[slot] = (com_function)do_nothing;
    callbacks[SLOT_QUERY_INTERFACE] = (com_function)query_interface;
    callbacks[SLOT_ADD_REFERENCE] = (com_function)count_references;
    callbacks[SLOT_RELEASE] = (com_function)count_references;
    callbacks[SLOT_INITIALIZE] = (com_function)initialize;
    callbacks[SLOT_MODULE_LOAD_STARTED] = (com_function)module_load_started;
    callbacks[SLOT_MODULE_LOAD_FINISHED] = (com_function)work_finished;
    callbacks[SLOT_JIT_COMPILATION_STARTED] = (com_function)compilation_started;
    callbacks[SLOT_JIT_COMPILATION_FINISHED] = (com_function)work_finished;
    callbacks[SLOT_JIT_INLINING] = (com_function)inlining;
    callbacks[SLOT_EXCEPTION_UNWIND_FINALLY_ENTER] = (com_function)handler_entered;
    callbacks[SLOT_EXCEPTION_CATCHER_ENTER] = (com_function)handler_entered;
    return query_interface(&profiler, wanted, result);
}

EXPORTED com_result DllGetClassObject(const struct guid *class_id, const struct guid *wanted,
                                      struct com_object **result);

com_result DllGetClassObject(const struct guid *class_id, const struct guid *wanted,
                             struct com_object **result)
{
    static const com_function functions[] = {
        (com_function)query_interface,  (com_function)count_references,
        (com_function)count_references, (com_function)create_instance,
        (com_function)do_nothing, /* LockServer */
    };
    static struct com_object factory = {functions};
    *result = NULL;
    return is_same(class_id, &profiler_class) ? query_interface(&factory, wanted, result)
                                              : NO_SUCH_CLASS;
}
