/*
 * Installs the hooks once the interpreter is ready. An audit hook is the one thing that can be
 * registered before the interpreter starts, and it is called with all that the C API needs.
 */
#include "calls/python/start.h"

#include "calls/python/codes.h"
#include "calls/python/frames.h"
#include "calls/python/hooks.h"
#include "calls/python/outer_frames.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CALIBRATION                                                                                \
    "def call(): pass\n"                                                                           \
    "def run(count):\n"                                                                            \
    "    for _ in range(count): call()\n"

enum {
    FILE_INPUT = 257
};

struct calibration {
    const struct python_hooks *hooks;
    object *function;
    bool is_on;
};

/* The head of the interpreter's list of audit hooks. An entry starts with the next one. */
static void **audit_list;
static bool awaits_script, is_auditing;
static bool has_prepared_codes, is_on_for_region;

static void start_auditing(void);

static void calibrate(void *context, bool hooked)
{
    struct calibration *calibration = context;
    if (hooked && !calibration->is_on)
        calibration->is_on = calibration->hooks->turn_on();
    python.release(
        python.call_method(calibration->function, "__call__", "i", CALLS_PER_CALIBRATION));
    python.clear_error();
}

/* Tells whether it has turned the hooks on. */
static bool measure(const struct python_hooks *hooks, enum call_way way)
{
    struct calibration calibration = {.hooks = hooks};
    object *globals = python.new_dictionary();
    object *result =
        globals ? python.run_text(CALIBRATION, FILE_INPUT, globals, globals, NULL) : NULL;
    calibration.function = result ? python.call_method(globals, "get", "s", "run") : NULL;
    python.clear_error();
    codes_set_calibrating(true);
    if (calibration.function)
        stackwell_calls_calibrate(HOOK_PYTHON, way, calibrate, &calibration);
    codes_set_calibrating(false);
    /* The functions and their globals are a cycle, which the program's collector is not to find. */
    python.release(result ? python.call_method(globals, "clear", NULL) : NULL);
    python.release(calibration.function);
    python.release(result);
    python.release(globals);
    return calibration.is_on;
}

static const struct python_hooks *hooks_of_version(void)
{
    return python.minor_version >= 12 ? &monitoring_hooks : &evaluator_hooks;
}

static bool turn_on(const struct python_hooks *hooks)
{
    if (!hooks->prepare())
        return false;
    if (hooks->slows_down_all && stackwell_calls_are_chosen() && measure(hooks, WAY_LEFT_OUT))
        hooks->turn_off();
    return measure(hooks, WAY_USUAL) || hooks->turn_on();
}

static bool install(void)
{
    has_prepared_codes = has_prepared_codes || codes_prepare();
    bool is_on = has_prepared_codes && turn_on(hooks_of_version());
    stackwell_calls_state_fact(is_on ? CALLS_PYTHON_HOOKED : CALLS_PYTHON_REFUSED);
    python.clear_error();
    return is_on;
}

static void forget_interpreter(void)
{
    has_prepared_codes = is_on_for_region = false;
}

void python_begin_region(const char *own_folder)
{
    static char *left_out;
    if (!python_find_api() || !python.is_initialized())
        return;
    if (own_folder && !left_out)
        codes_leave_out(left_out = strdup(own_folder));
    int taken = python.take_lock();
    if (!has_prepared_codes)
        python.at_exit(forget_interpreter);
    is_on_for_region = is_on_for_region || install();
    frames_of_thread(python.running_thread());
    if (is_on_for_region)
        outer_frames_follow(0);
    python.give_back_lock(taken);
}

void python_end_region(void)
{
    if (!is_on_for_region || !python.is_initialized())
        return;
    int taken = python.take_lock();
    hooks_of_version()->turn_off();
    is_on_for_region = false;
    python.give_back_lock(taken);
}

/*
 * Our entry leaves the list, so that it slows nothing down. Also, the interpreter would free it
 * with another allocator than it came from, under -X dev or PYTHONMALLOC.
 */
static void stop_auditing(void)
{
    is_auditing = false;
    if (audit_list)
        *audit_list = *(void **)*audit_list;
    audit_list = NULL;
}

static int on_audit_event(const char *event, object *arguments, void *data)
{
    (void)arguments;
    (void)data;
    bool is_ending = strcmp(event, "cpython.PyInterpreterState_Clear") == 0;
    bool is_ready = python.is_initialized() &&
                    (!awaits_script || strncmp(event, "cpython.run_", strlen("cpython.run_")) == 0);
    if (!is_auditing || !(is_ready || is_ending))
        return 0;
    stop_auditing();
    if (is_ending)
        return 0;
    forget_interpreter();
    install();
    /* A program that embeds the interpreter can start it again. */
    if (!awaits_script)
        python.at_exit(start_auditing);
    return 0;
}

/* The list is the one word of the runtime's state that gets a value from this. */
static void start_auditing(void)
{
    void **state = dlsym(RTLD_DEFAULT, "_PyRuntime");
    int (*describe)(const void *, Dl_info *, void **, int) = dlsym(RTLD_DEFAULT, "dladdr1");
    const ElfW(Sym) *symbol = NULL;
    if (state && describe)
        describe(state, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT);
    size_t count = symbol ? symbol->st_size / sizeof *state : 0;
    bool *was_null = count ? reserve_memory(count) : NULL;
    for (size_t i = 0; was_null && i < count; i++)
        was_null[i] = !state[i];
    is_auditing = true;
    python.add_audit_hook(on_audit_event, NULL);
    for (size_t i = 0; was_null && i < count && !audit_list; i++)
        if (was_null[i] && (uintptr_t)state[i] > UINT16_MAX)
            audit_list = &state[i];
    if (was_null)
        munmap(was_null, count);
}

__attribute__((constructor(102))) static void watch_for_python(void)
{
    int saved = errno;
    if (stackwell_calls_active() && python_find_api() && !python.is_initialized()) {
        /* The start-up of the python command is left out. In any other, nothing marks its end. */
        awaits_script = program_is_python();
        start_auditing();
    }
    /* Only the second call frees the message of a failed dlsym(), which would pass for a leak. */
    while (dlerror())
        ;
    errno = saved;
}
