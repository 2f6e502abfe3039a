#include "coreclr/rewriting.h"

#include "coreclr/compiler_gate.h"
#include "coreclr/image.h"
#include "coreclr/instrumenting.h"
#include "coreclr/methods.h"
#include "coreclr/running_loops.h"
#include "coreclr/tracer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    EVENTS = ENABLE_REJIT | ENABLE_STACK_SNAPSHOT | MONITOR_MODULE_LOADS,
    SHUTDOWN_SECONDS = 5,
};

/* Methods of one module that the runtime is to compile again. Such a module is never unloaded. */
struct batch {
    struct batch *next;
    clr_module module;
    bool is_loaded_late;
    uint32_t count;
    token methods[];
};

/*
 * Whoever works for a trace holds this as a reader, also while the runtime calls back. A writer
 * only waits for them, and never calls the runtime.
 */
static pthread_rwlock_t trace_lock = PTHREAD_RWLOCK_INITIALIZER;
static bool is_tracing, has_shut_down;
static struct batch *_Atomic chosen, *_Atomic inliners;
static _Atomic size_t chosen_count;
static uint32_t more_events;

static void release(const bool *unused)
{
    (void)unused;
    pthread_rwlock_unlock(&trace_lock);
}

#define HOLD_TRACE                                                                                 \
    __attribute__((cleanup(release), unused)) bool is_held = !pthread_rwlock_rdlock(&trace_lock)

/* These events cost the methods that are not chosen, so they are on only while needed. */
static bool watch_also(enum event_mask event, bool watches)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    uint32_t before = more_events;
    more_events = watches ? before | event : before & ~event;
    bool is_set = more_events == before || runtime_set_events(EVENTS | more_events);
    pthread_mutex_unlock(&lock);
    return is_set;
}

static void push(struct batch *_Atomic *list, struct batch *batch)
{
    for (batch->next = *list; !atomic_compare_exchange_weak(list, &batch->next, batch);)
        ;
}

/* With room for `capacity` methods. If that fails, it gives NULL and the old one stands. */
static struct batch *resize(struct batch *batch, clr_module module, size_t capacity)
{
    struct batch *resized = realloc(batch, sizeof *batch + capacity * sizeof *batch->methods);
    if (resized && !batch)
        *resized = (struct batch){.module = module};
    return resized;
}

/* `batch` is NULL before the first method. It grows at each power of two. */
static bool add_method(struct batch **batch, struct definition definition)
{
    size_t count = *batch ? (*batch)->count : 0;
    struct batch *grown =
        count & (count - 1) ? *batch : resize(*batch, definition.module, 2 * count + 1);
    if (!grown)
        return false;
    grown->methods[grown->count++] = METHOD_TABLE | definition.row;
    *batch = grown;
    return true;
}

/* Adds the batch to the list. NULL if the module has no method to rewrite. */
static struct batch *choose_in(clr_module module, bool is_loaded_late)
{
    struct com_object *metadata = module_take_first_look(module) ? metadata_open(module) : NULL;
    if (!metadata)
        return NULL;
    bool is_transient = runtime_module_facts(module).is_transient;
    struct batch *batch = NULL;
    for (struct definition next = {module, 1};; next.row++) {
        enum method_code code = metadata_method_facts(metadata, next.row).code;
        if (code == CODE_OF_NO_METHOD)
            break;
        struct method *method = code == CODE_ABSENT ? NULL : method_judge(next, metadata);
        if (!method)
            continue;
        if (code == CODE_NOT_IN_IL)
            method_omit(method, OMITTED_WITHOUT_IL);
        else if (is_transient)
            method_omit(method, OMITTED_TRANSIENT);
        else if (metadata_is_intrinsic(metadata, next.row))
            method_omit(method, OMITTED_INTRINSIC);
        else if (!add_method(&batch, next))
            method_omit(method, OMITTED_REFUSED);
    }
    com_release(metadata);
    if (batch) {
        batch->is_loaded_late = is_loaded_late;
        chosen_count += batch->count;
        push(&chosen, batch);
    }
    return batch;
}

static struct method *rewritten_method(struct definition definition)
{
    struct method *method = method_known(definition);
    return method && !method->is_omitted ? method : NULL;
}

struct inliner_search {
    clr_module module;
    struct batch *found;
    bool has_failed;
};

static void note_inlining(void *context, uint32_t inlined_row, uint32_t inliner_row)
{
    struct inliner_search *search = context;
    struct definition inliner = {search->module, inliner_row & ROW_MASK};
    if (rewritten_method((struct definition){search->module, inlined_row}) &&
        !rewritten_method(inliner))
        search->has_failed |= !add_method(&search->found, inliner);
}

static void request_precompiled_inliners(clr_module module)
{
    struct module_facts facts = runtime_module_facts(module);
    if (!facts.is_precompiled)
        return;
    struct inlining_table table;
    struct inliner_search search = {.module = module};
    search.has_failed = !image_inlining_table(facts.image, facts.is_flat, &table);
    inlining_table_visit(table, note_inlining, &search);
    if (search.found) {
        push(&inliners, search.found);
        search.has_failed |= !runtime_recompile(module, search.found->methods, search.found->count);
    }
    char path[RUNTIME_TEXT_MAX];
    if (search.has_failed && runtime_module_path(module, path))
        tracer.omit(OMITTED_UNKNOWN_INLINERS, basename(path));
}

static bool request(const struct batch *batch)
{
    if (!runtime_recompile_with_inliners(batch->module, batch->methods, batch->count))
        return false;
    request_precompiled_inliners(batch->module);
    return true;
}

static com_result module_load_finished(struct com_object *self, clr_module module, com_result load)
{
    (void)self;
    HOLD_TRACE;
    const struct batch *batch = is_tracing && load >= 0 ? choose_in(module, true) : NULL;
    if (batch && !request(batch))
        for (uint32_t i = 0; i < batch->count; i++)
            method_omit(method_known((struct definition){module, batch->methods[i] & ROW_MASK}),
                        OMITTED_REFUSED);
    return COM_OK;
}

static com_result module_unload_started(struct com_object *self, clr_module module)
{
    (void)self;
    pthread_rwlock_wrlock(&trace_lock);
    module_forget(module);
    pthread_rwlock_unlock(&trace_lock);
    return COM_OK;
}

/* An inliner gets no new body, and is only noted, so that it gets its old code back too. */
static com_result get_rejit_parameters(struct com_object *self, clr_module module, token defined,
                                       struct com_object *control)
{
    (void)self;
    HOLD_TRACE;
    if (!is_tracing)
        return COM_OK;
    struct definition definition = {module, defined & ROW_MASK};
    struct method *method = rewritten_method(definition);
    if (!method) {
        struct batch *inliner = NULL;
        if (add_method(&inliner, definition))
            push(&inliners, inliner);
        return COM_OK;
    }
    method->has_run = true;
    tracer_calibrate(method->id);
    if (!instrument(definition, method, control))
        method_omit(method, OMITTED_REFUSED);
    else if (method->has_tail_calls)
        watch_also(MONITOR_EXCEPTIONS, true);
    return COM_OK;
}

/* If it is for one instantiation, the others are traced. */
static com_result rejit_error(struct com_object *self, clr_module module, token defined)
{
    (void)self;
    HOLD_TRACE;
    struct definition definition = {module, defined & ROW_MASK};
    const struct method *method = is_tracing ? rewritten_method(definition) : NULL;
    char name[DOTNET_NAME_MAX];
    if (method)
        tracer.omit(OMITTED_REFUSED, method->name);
    else if (is_tracing && method_write_name(definition, name))
        tracer.omit(OMITTED_FIXED_INLINER, name);
    return COM_OK;
}

/* A method with tail calls has no handler of ours, so these two end its call. */
static __thread uint32_t unwound_method;

static com_result unwind_function_enter(struct com_object *self, clr_function function)
{
    (void)self;
    HOLD_TRACE;
    struct definition definition;
    const struct method *method =
        is_tracing && runtime_definition(function, &definition) ? method_known(definition) : NULL;
    unwound_method = method && method->has_tail_calls ? method->id : 0;
    return COM_OK;
}

static com_result unwind_function_leave(void)
{
    tracer.leave_innermost(unwound_method);
    unwound_method = 0;
    return COM_OK;
}

/* The runtime is not to be called after this. The program's exit does not wait long for that. */
static com_result shut_down(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += SHUTDOWN_SECONDS;
    bool is_locked = pthread_rwlock_timedwrlock(&trace_lock, &limit) == 0;
    is_tracing = false;
    has_shut_down = true;
    if (is_locked)
        pthread_rwlock_unlock(&trace_lock);
    return COM_OK;
}

bool rewriting_prepare(callback_table callbacks)
{
    callbacks[SLOT_SHUTDOWN] = (com_function)shut_down;
    callbacks[SLOT_MODULE_LOAD_FINISHED] = (com_function)module_load_finished;
    callbacks[SLOT_MODULE_UNLOAD_STARTED] = (com_function)module_unload_started;
    callbacks[SLOT_EXCEPTION_UNWIND_FUNCTION_ENTER] = (com_function)unwind_function_enter;
    callbacks[SLOT_EXCEPTION_UNWIND_FUNCTION_LEAVE] = (com_function)unwind_function_leave;
    callbacks[SLOT_GET_REJIT_PARAMETERS] = (com_function)get_rejit_parameters;
    callbacks[SLOT_REJIT_ERROR] = (com_function)rejit_error;
    compiler_gate_prepare(callbacks);
    return runtime_set_events(ENABLE_REJIT);
}

static void set_tracing(bool traces)
{
    pthread_rwlock_wrlock(&trace_lock);
    is_tracing = traces && !has_shut_down;
    pthread_rwlock_unlock(&trace_lock);
}

bool rewriting_begin(void)
{
    set_tracing(true);
    HOLD_TRACE;
    return is_tracing && runtime_set_events(EVENTS);
}

/* The runtime cannot compile a DynamicMethod again, and does not note what one has inlined. */
static void choose_in_present(clr_module module)
{
    char path[RUNTIME_TEXT_MAX];
    if (runtime_module_path(module, path) &&
        strcmp(basename(path), "System.Linq.Expressions.dll") == 0)
        tracer.state_fact(CALLS_DOTNET_EXPRESSIONS);
    if (chosen_count <= CALLS_ATTACHED_MAX)
        choose_in(module, false);
}

/* Nothing can be inlining the methods of a module that is still loading, so those need no gate. */
static int request_present(void)
{
    if (!chosen_count || chosen_count > CALLS_ATTACHED_MAX)
        return chosen_count ? CALLS_TOO_MANY_MATCH : CALLS_NONE_MATCH;
    if (!compiler_gate_close())
        return CALLS_COMPILER_BUSY;
    bool is_requested = true;
    for (const struct batch *batch = chosen; batch && is_requested; batch = batch->next)
        is_requested = batch->is_loaded_late || request(batch);
    compiler_gate_open();
    return is_requested ? CALLS_READY : CALLS_CANNOT_REWRITE;
}

int rewriting_catch_up(void)
{
    HOLD_TRACE;
    if (!is_tracing || !watch_also(MONITOR_JIT_COMPILATION, true))
        return CALLS_CANNOT_REWRITE;
    compiler_gate_watch();
    runtime_visit_modules(choose_in_present);
    int readiness = request_present();
    watch_also(MONITOR_JIT_COMPILATION, false);
    if (readiness == CALLS_READY)
        running_loops_remember();
    return readiness;
}

static void revert(struct batch *_Atomic *list)
{
    while (*list) {
        struct batch *batch = *list;
        if (!has_shut_down)
            runtime_revert(batch->module, batch->methods, batch->count);
        *list = batch->next;
        free(batch);
    }
}

void rewriting_end(void)
{
    set_tracing(false);
    {
        HOLD_TRACE;
        if (!has_shut_down)
            running_loops_report();
        revert(&chosen);
        revert(&inliners);
        if (!has_shut_down)
            runtime_set_events(ENABLE_REJIT);
    }
    chosen_count = 0;
    more_events = 0;
    methods_forget_all();
}
