/* The object that CoreCLR loads as its profiler, and its factory. */
#include "abi/machine.h"
#include "coreclr/attachment.h"
#include "coreclr/enter_leave.h"
#include "coreclr/rewriting.h"
#include "coreclr/runtime.h"
#include "coreclr/tracer.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define NO_INTERFACE ((com_result)0x80004002)
#define NO_SUCH_CLASS ((com_result)0x80040111)
#define CANCEL_ACTIVATION ((com_result)0x80131375)

static const uint8_t profiler_class[] = CORECLR_GUID_BYTES;
static const struct guid unknown_interface = {0, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}};
static const struct guid factory_interface = {1, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}};
/* The versions of ICorProfilerCallback that we use anything of: 1 to 4, 8 and 11. */
static const struct guid callback_interfaces[] = {
    {0x176fbed1, 0xa55c, 0x4796, {0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7}},
    {0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}},
    {0x4fd2ed52, 0x7731, 0x4b8d, {0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5}},
    {0x7b63b2e3, 0x107d, 0x4d48, {0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2}},
    {0x5bed9b15, 0xc079, 0x4d47, {0xbf, 0xe2, 0x21, 0x5a, 0x14, 0x0c, 0x07, 0xe0}},
    {0x42350846, 0xaaed, 0x47f7, {0xb1, 0x28, 0xfd, 0x0c, 0x98, 0x88, 0x1c, 0xde}},
};

static callback_table callbacks;
static struct com_object profiler = {callbacks};
/* The runtime loads one profiler at a time. */
static enum {
    NOT_LOADED,
    LOADED_AT_START,
    ATTACHED
} state;

static bool start_tracing(void)
{
#ifdef MACHINE_X86_64
    if (!tracer_is_found() || !getenv(CORECLR_TEST_REWRITING_VARIABLE))
        return enter_leave_start(callbacks);
#endif
    if (!tracer_is_found() || !rewriting_prepare(callbacks) || !rewriting_begin())
        return false;
    tracer_start_counting();
    return true;
}

/* A process may have inherited the variables of a trace which it cannot join. */
static com_result initialize(struct com_object *self, struct com_object *info)
{
    (void)self;
    if ((getenv(CALLS_VARIABLE) && !(tracer_find(RTLD_DEFAULT) && tracer.active())) ||
        !runtime_connect(info) || !start_tracing())
        return CANCEL_ACTIVATION;
    if (tracer_is_found())
        tracer.state_fact(CALLS_DOTNET_HOOKED);
    state = LOADED_AT_START;
    return COM_OK;
}

/*
 * A profiler that has changed IL cannot leave, and a process has only one that may. So each later
 * attachment loads us as one that only listens. That passes its request on, and fails.
 */
static com_result load_as_notification_only(struct com_object *self, com_bool *only_listens)
{
    (void)self;
    *only_listens = state != NOT_LOADED;
    return COM_OK;
}

static com_result initialize_for_attach(struct com_object *self, struct com_object *info,
                                        const void *request, uint32_t size)
{
    (void)self;
    if (state == LOADED_AT_START)
        return (com_result)CORECLR_TRACED_FROM_START;
    if (state == ATTACHED)
        return (com_result)attachment_start(request, size);
    uint32_t answer = runtime_connect(info) && rewriting_prepare(callbacks)
                          ? attachment_start(request, size)
                          : CORECLR_CANNOT_REWRITE;
    if (answer != CORECLR_ACCEPTED)
        return (com_result)answer;
    state = ATTACHED;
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

static com_result query_interface(struct com_object *self, const struct guid *wanted,
                                  struct com_object **result)
{
    bool has_it = is_same(wanted, &unknown_interface) ||
                  (self != &profiler && is_same(wanted, &factory_interface));
    for (size_t i = 0; i < sizeof callback_interfaces / sizeof *callback_interfaces; i++)
        has_it |= self == &profiler && is_same(wanted, &callback_interfaces[i]);
    *result = has_it ? self : NULL;
    return has_it ? COM_OK : NO_INTERFACE;
}

static void fill_callbacks(void)
{
    for (size_t slot = 0; slot < CALLBACK_SLOT_COUNT; slot++)
        callbacks[slot] = (com_function)do_nothing;
    callbacks[SLOT_QUERY_INTERFACE] = (com_function)query_interface;
    callbacks[SLOT_ADD_REFERENCE] = (com_function)count_references;
    callbacks[SLOT_RELEASE] = (com_function)count_references;
    callbacks[SLOT_INITIALIZE] = (com_function)initialize;
    callbacks[SLOT_INITIALIZE_FOR_ATTACH] = (com_function)initialize_for_attach;
    callbacks[SLOT_LOAD_AS_NOTIFICATION_ONLY] = (com_function)load_as_notification_only;
}

static com_result create_instance(struct com_object *self, struct com_object *outer,
                                  const struct guid *wanted, struct com_object **result)
{
    (void)self;
    (void)outer;
    if (state == NOT_LOADED)
        fill_callbacks();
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
    return memcmp(class_id, profiler_class, sizeof profiler_class) == 0
               ? query_interface(&factory, wanted, result)
               : NO_SUCH_CLASS;
}
