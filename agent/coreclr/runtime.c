#include "coreclr/runtime.h"

#include <poll.h>
#include <stdlib.h>

enum info_slot {
    SLOT_GET_FUNCTION_INFO = 15,
    SLOT_SET_EVENT_MASK = 16,
    SLOT_GET_MODULE_INFO = 20,
    SLOT_GET_MODULE_METADATA = 21,
    SLOT_GET_IL_FUNCTION_BODY = 22,
    SLOT_DO_STACK_SNAPSHOT = 36,
    SLOT_GET_NOTIFIED_EXCEPTION_CLAUSE_INFO = 56,
    SLOT_SET_FUNCTION_ID_MAPPER_2 = 59,
    /* The variant "WithInfo" goes through code of the runtime that damages vector registers. */
    SLOT_SET_ENTER_LEAVE_FUNCTION_HOOKS_3 = 61,
    SLOT_ENUM_MODULES = 66,
    SLOT_GET_MODULE_INFO_2 = 70,
    SLOT_ENUM_THREADS = 71,
    SLOT_REQUEST_REJIT = 73,
    SLOT_REQUEST_REVERT = 74,
    SLOT_GET_FUNCTION_FROM_IP_3 = 88,
    SLOT_GET_NATIVE_CODE_START_ADDRESSES = 90,
    SLOT_REQUEST_REJIT_WITH_INLINERS = 96,
    SLOT_SUSPEND_RUNTIME = 97,
    SLOT_RESUME_RUNTIME = 98,
};

enum enumerator_slot {
    SLOT_NEXT = 7,
};

enum control_slot {
    SLOT_SET_IL_FUNCTION_BODY = 4,
    SLOT_SET_IL_INSTRUMENTED_CODE_MAP = 5,
};

enum module_flag {
    MODULE_PRECOMPILED = 0x2,
    MODULE_DYNAMIC = 0x4,
    MODULE_COLLECTIBLE = 0x8,
    MODULE_FLAT = 0x20,
};

enum {
    REJIT_BLOCK_INLINING = 0x1,
    REJIT_INLINING_CALLBACKS = 0x2,
    SUSPENSION_TRIES = 1000,
};

static const struct guid profiler_info_10 = {
    0x2f1b5152, 0xc869, 0x40c9, {0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b, 0xd7, 0x20}};

static struct com_object *info;

bool runtime_connect(struct com_object *unknown)
{
    return COM_CALL(unknown, SLOT_QUERY_INTERFACE, (const struct guid *, struct com_object **),
                    &profiler_info_10, &info);
}

bool runtime_set_events(uint32_t mask)
{
    return COM_CALL(info, SLOT_SET_EVENT_MASK, (uint32_t), mask);
}

bool runtime_definition(clr_function function, struct definition *definition)
{
    uintptr_t type;
    token method = 0;
    bool found =
        COM_CALL(info, SLOT_GET_FUNCTION_INFO, (clr_function, uintptr_t *, clr_module *, token *),
                 function, &type, &definition->module, &method);
    definition->row = method & ROW_MASK;
    return found && definition->row;
}

/* At the end it releases the enumerator, and gives 0. */
static uintptr_t take_next(struct com_object *enumerator)
{
    uintptr_t next = 0;
    uint32_t count = 0;
    if (COM_CALL(enumerator, SLOT_NEXT, (uint32_t, uintptr_t *, uint32_t *), 1, &next, &count) &&
        count)
        return next;
    com_release(enumerator);
    return 0;
}

void runtime_visit_modules(void (*visit)(clr_module module))
{
    struct com_object *modules;
    if (COM_CALL(info, SLOT_ENUM_MODULES, (struct com_object **), &modules))
        for (clr_module module; (module = take_next(modules));)
            visit(module);
}

bool runtime_module_path(clr_module module, char path[RUNTIME_TEXT_MAX])
{
    utf16 wide[RUNTIME_TEXT_MAX + 1] = {0};
    uint32_t length;
    *path = '\0';
    if (!COM_CALL(info, SLOT_GET_MODULE_INFO,
                  (clr_module, void *, uint32_t, uint32_t *, utf16 *, void *), module, NULL,
                  RUNTIME_TEXT_MAX, &length, wide, NULL))
        return false;
    append_as_utf8(path, wide);
    return true;
}

struct module_facts runtime_module_facts(clr_module module)
{
    const uint8_t *image = NULL;
    uint32_t flags = 0;
    if (!COM_CALL(info, SLOT_GET_MODULE_INFO_2,
                  (clr_module, const uint8_t **, uint32_t, void *, void *, void *, uint32_t *),
                  module, &image, 0, NULL, NULL, NULL, &flags))
        return (struct module_facts){.is_transient = true};
    return (struct module_facts){.image = image,
                                 .is_flat = flags & MODULE_FLAT,
                                 .is_precompiled = flags & MODULE_PRECOMPILED,
                                 .is_transient = flags & (MODULE_DYNAMIC | MODULE_COLLECTIBLE)};
}

struct com_object *runtime_metadata(clr_module module, uint32_t mode, const struct guid *interface)
{
    struct com_object *metadata = NULL;
    return COM_CALL(info, SLOT_GET_MODULE_METADATA,
                    (clr_module, uint32_t, const struct guid *, struct com_object **), module, mode,
                    interface, &metadata)
               ? metadata
               : NULL;
}

bool runtime_body(struct definition definition, struct il_body *body)
{
    const uint8_t *bytes = NULL;
    uint32_t size = 0;
    return COM_CALL(info, SLOT_GET_IL_FUNCTION_BODY,
                    (clr_module, token, const uint8_t **, uint32_t *), definition.module,
                    METHOD_TABLE | definition.row, &bytes, &size) &&
           il_read_body(bytes, size, body);
}

bool runtime_set_hooks(function_mapper *mapper, const struct hook_set *hooks)
{
    return COM_CALL(info, SLOT_SET_FUNCTION_ID_MAPPER_2, (function_mapper *, void *), mapper,
                    NULL) &&
           COM_CALL(info, SLOT_SET_ENTER_LEAVE_FUNCTION_HOOKS_3,
                    (com_function, com_function, com_function), hooks->enter, hooks->leave,
                    hooks->tail_call);
}

uintptr_t runtime_handler_frame(void)
{
    struct {
        int32_t kind;
        uintptr_t program_counter, frame, shadow_stack;
    } clause = {0};
    return COM_CALL(info, SLOT_GET_NOTIFIED_EXCEPTION_CLAUSE_INFO, (void *), &clause) ? clause.frame
                                                                                      : 0;
}

/* The runtime takes a module for each method. The caller frees the list. */
static clr_module *repeat_module(clr_module module, uint32_t count)
{
    clr_module *modules = calloc(count, sizeof *modules);
    for (uint32_t i = 0; modules && i < count; i++)
        modules[i] = module;
    return modules;
}

bool runtime_recompile(clr_module module, const token *methods, uint32_t count)
{
    clr_module *modules = repeat_module(module, count);
    bool is_done =
        modules && COM_CALL(info, SLOT_REQUEST_REJIT, (uint32_t, const clr_module *, const token *),
                            count, modules, methods);
    free(modules);
    return is_done;
}

bool runtime_recompile_with_inliners(clr_module module, const token *methods, uint32_t count)
{
    clr_module *modules = repeat_module(module, count);
    bool is_done = modules && COM_CALL(info, SLOT_REQUEST_REJIT_WITH_INLINERS,
                                       (uint32_t, uint32_t, const clr_module *, const token *),
                                       REJIT_BLOCK_INLINING | REJIT_INLINING_CALLBACKS, count,
                                       modules, methods);
    free(modules);
    return is_done;
}

bool runtime_revert(clr_module module, const token *methods, uint32_t count)
{
    clr_module *modules = repeat_module(module, count);
    bool is_done = modules && COM_CALL(info, SLOT_REQUEST_REVERT,
                                       (uint32_t, const clr_module *, const token *, void *), count,
                                       modules, methods, NULL);
    free(modules);
    return is_done;
}

/* The map is refused if the process has no debugger support, and then has no lines either. */
bool runtime_give_body(struct com_object *control, const struct il_rewritten *body)
{
    if (!COM_CALL(control, SLOT_SET_IL_FUNCTION_BODY, (uint32_t, const uint8_t *), body->size,
                  body->bytes))
        return false;
    (void)COM_CALL(control, SLOT_SET_IL_INSTRUMENTED_CODE_MAP, (uint32_t, const struct il_place *),
                   body->place_count, body->places);
    return true;
}

struct walk {
    frame_visitor *visit;
    void *context;
    clr_thread thread;
};

static com_result visit_frame(clr_function function, uintptr_t address, uintptr_t frame,
                              uint32_t registers_size, void *registers, struct walk *walk)
{
    (void)frame, (void)registers_size, (void)registers;
    if (function)
        walk->visit(walk->context, walk->thread, address);
    return COM_OK;
}

static bool call_bare(enum info_slot slot)
{
    return ((com_result(*)(struct com_object *))info->functions[slot])(info) >= 0;
}

void runtime_visit_frames(frame_visitor *visit, void *context)
{
    /* It is refused during a collection. */
    for (int tries = 1; !call_bare(SLOT_SUSPEND_RUNTIME); poll(NULL, 0, 1))
        if (tries++ == SUSPENSION_TRIES)
            return;
    struct com_object *threads;
    if (COM_CALL(info, SLOT_ENUM_THREADS, (struct com_object **), &threads))
        for (struct walk walk = {visit, context, 0}; (walk.thread = take_next(threads));)
            (void)COM_CALL(info, SLOT_DO_STACK_SNAPSHOT,
                           (clr_thread, com_function, uint32_t, struct walk *, void *, uint32_t),
                           walk.thread, (com_function)visit_frame, 0, &walk, NULL, 0);
    call_bare(SLOT_RESUME_RUNTIME);
}

struct running_code runtime_code_at(uintptr_t address)
{
    struct running_code code;
    return COM_CALL(info, SLOT_GET_FUNCTION_FROM_IP_3, (uintptr_t, clr_function *, uintptr_t *),
                    address, &code.function, &code.version)
               ? code
               : (struct running_code){0};
}

bool runtime_has_tiers(struct running_code code)
{
    uint32_t count = 0;
    (void)COM_CALL(info, SLOT_GET_NATIVE_CODE_START_ADDRESSES,
                   (clr_function, uintptr_t, uint32_t, uint32_t *, void *), code.function,
                   code.version, 0, &count, NULL);
    return count > 1;
}
