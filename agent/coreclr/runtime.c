#include "coreclr/runtime.h"

#include "abi/dotnet_signature.h"

#include <string.h>

typedef uint16_t utf16;
typedef uint32_t token; /* a table of the metadata, above a row in it */

enum info_slot {
    SLOT_GET_FUNCTION_INFO = 15,
    SLOT_SET_EVENT_MASK = 16,
    SLOT_GET_MODULE_INFO = 20,
    SLOT_GET_MODULE_METADATA = 21,
    SLOT_GET_NOTIFIED_EXCEPTION_CLAUSE_INFO = 56,
    SLOT_SET_FUNCTION_ID_MAPPER_2 = 59,
    /* The variant "WithInfo" goes through code of the runtime that damages vector registers. */
    SLOT_SET_ENTER_LEAVE_FUNCTION_HOOKS_3 = 61,
};

enum import_slot {
    SLOT_GET_TYPE_DEF_PROPS = 12,
    SLOT_GET_TYPE_REF_PROPS = 14,
    SLOT_GET_METHOD_PROPS = 30,
    SLOT_GET_RVA = 39,
    SLOT_GET_CUSTOM_ATTRIBUTE_BY_NAME = 60,
    SLOT_GET_NESTED_CLASS_PROPS = 62,
};

enum emit_slot {
    SLOT_SET_METHOD_IMPL_FLAGS = 48,
};

enum event_mask {
    MONITOR_MODULE_LOADS = 0x4,
    MONITOR_JIT_COMPILATION = 0x20,
    MONITOR_EXCEPTIONS = 0x40,
    MONITOR_ENTER_LEAVE = 0x1000,
    ALWAYS_MONITORED = MONITOR_MODULE_LOADS | MONITOR_JIT_COMPILATION | MONITOR_EXCEPTIONS,
};

enum {
    TYPE_REFERENCE_TABLE = 0x01000000,
    TYPE_TABLE = 0x02000000,
    METHOD_TABLE = 0x06000000,
    ROW_MASK = 0x00ffffff,
    OPEN_FOR_READING = 0,
    OPEN_FOR_WRITING = 1,
    NO_INLINING = 0x8,
    NESTING_MAX = 32,
};

static const struct guid profiler_info_3 = {
    0xb555ed4f, 0x452a, 0x4e54, {0x8b, 0x39, 0xb5, 0x36, 0x0b, 0xad, 0x32, 0xa0}};
static const struct guid metadata_import = {
    0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
static const struct guid metadata_emit = {
    0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};

static struct com_object *info;

static bool set_event_mask(uint32_t mask)
{
    return COM_CALL(info, SLOT_SET_EVENT_MASK, (uint32_t), mask);
}

bool runtime_start(struct com_object *unknown, function_mapper *mapper,
                   const struct hook_set *hooks)
{
    return COM_CALL(unknown, SLOT_QUERY_INTERFACE, (const struct guid *, struct com_object **),
                    &profiler_info_3, &info) &&
           set_event_mask(ALWAYS_MONITORED | MONITOR_ENTER_LEAVE) &&
           COM_CALL(info, SLOT_SET_FUNCTION_ID_MAPPER_2, (function_mapper *, void *), mapper,
                    NULL) &&
           COM_CALL(info, SLOT_SET_ENTER_LEAVE_FUNCTION_HOOKS_3,
                    (com_function, com_function, com_function), hooks->enter, hooks->leave,
                    hooks->tail_call);
}

void runtime_offer_hooks(bool offers)
{
    set_event_mask(ALWAYS_MONITORED | (offers ? MONITOR_ENTER_LEAVE : 0));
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

static uint32_t take_code_point(const utf16 **text)
{
    uint32_t unit = *(*text)++;
    if ((unit & 0xf800) != 0xd800)
        return unit;
    if (unit >= 0xdc00 || (**text & 0xfc00) != 0xdc00)
        return 0xfffd;
    return 0x10000 + ((unit & 0x3ff) << 10) + (*(*text)++ & 0x3ff);
}

/* Adds as many whole characters as there is room for. */
static void append_as_utf8(char text[RUNTIME_TEXT_MAX], const utf16 *wide)
{
    static const uint8_t first_bytes[] = {0, 0xc0, 0xe0, 0xf0};
    size_t size = strlen(text);
    while (*wide) {
        uint32_t point = take_code_point(&wide);
        unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (size + more + 1 >= RUNTIME_TEXT_MAX)
            break;
        text[size++] = (char)(first_bytes[more] | point >> 6 * more);
        while (more--)
            text[size++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    text[size] = '\0';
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

static struct com_object *open_metadata(clr_module module, uint32_t mode,
                                        const struct guid *interface)
{
    struct com_object *metadata = NULL;
    return COM_CALL(info, SLOT_GET_MODULE_METADATA,
                    (clr_module, uint32_t, const struct guid *, struct com_object **), module, mode,
                    interface, &metadata)
               ? metadata
               : NULL;
}

static bool name_type(struct com_object *import, token type, char name[RUNTIME_TEXT_MAX])
{
    token path[NESTING_MAX] = {type};
    size_t count = 1;
    while (count < NESTING_MAX && COM_CALL(import, SLOT_GET_NESTED_CLASS_PROPS, (token, token *),
                                           path[count - 1], &path[count]))
        count++;
    for (*name = '\0'; count--;) {
        utf16 wide[RUNTIME_TEXT_MAX + 1] = {0};
        if (!COM_CALL(import, SLOT_GET_TYPE_DEF_PROPS,
                      (token, utf16 *, uint32_t, void *, void *, void *), path[count], wide,
                      RUNTIME_TEXT_MAX, NULL, NULL, NULL))
            return false;
        append_as_utf8(name, wide);
        if (count)
            append_as_utf8(name, (const utf16[]){'+', 0});
    }
    return true;
}

static void name_token(void *context, token type, char *text, size_t room)
{
    struct com_object *import = context;
    utf16 wide[RUNTIME_TEXT_MAX + 1] = {0};
    token scope;
    if ((type & ~ROW_MASK) == TYPE_TABLE)
        (void)COM_CALL(import, SLOT_GET_TYPE_DEF_PROPS,
                       (token, utf16 *, uint32_t, void *, void *, void *), type, wide,
                       RUNTIME_TEXT_MAX, NULL, NULL, NULL);
    else if ((type & ~ROW_MASK) == TYPE_REFERENCE_TABLE)
        (void)COM_CALL(import, SLOT_GET_TYPE_REF_PROPS, (token, token *, utf16 *, uint32_t, void *),
                       type, &scope, wide, RUNTIME_TEXT_MAX, NULL);
    char name[RUNTIME_TEXT_MAX] = "";
    append_as_utf8(name, wide);
    *text = '\0';
    strncat(text, name, room - 1);
}

/* The attribute's value is the bytes 1 and 0, a length of one or two bytes, and the type's name. */
static void find_state_machine(struct com_object *import, token method, char name[RUNTIME_TEXT_MAX])
{
    static const utf16 *const attributes[] = {
        u"System.Runtime.CompilerServices.AsyncStateMachineAttribute",
        u"System.Runtime.CompilerServices.IteratorStateMachineAttribute",
        u"System.Runtime.CompilerServices.AsyncIteratorStateMachineAttribute",
    };
    const uint8_t *value = NULL;
    uint32_t size = 0;
    for (size_t i = 0; !size && i < sizeof attributes / sizeof *attributes; i++)
        (void)COM_CALL(import, SLOT_GET_CUSTOM_ATTRIBUTE_BY_NAME,
                       (token, const utf16 *, const uint8_t **, uint32_t *), method, attributes[i],
                       &value, &size);
    size_t length = 0;
    for (size_t at = size > 4 ? 3U + (value[2] >> 7) : size;
         at < size && value[at] && length + 1 < RUNTIME_TEXT_MAX; at++)
        if (value[at] != '\\')
            name[length++] = (char)value[at];
    name[length] = '\0';
}

bool runtime_method_names(struct definition definition, struct method_names *names)
{
    struct com_object *import =
        open_metadata(definition.module, OPEN_FOR_READING, &metadata_import);
    if (!import)
        return false;
    utf16 wide[RUNTIME_TEXT_MAX + 1] = {0};
    token method = METHOD_TABLE | definition.row;
    token owner = 0;
    const uint8_t *signature = NULL;
    uint32_t size = 0;
    bool named = COM_CALL(import, SLOT_GET_METHOD_PROPS,
                          (token, token *, utf16 *, uint32_t, void *, void *, const uint8_t **,
                           uint32_t *, void *, void *),
                          method, &owner, wide, RUNTIME_TEXT_MAX, NULL, NULL, &signature, &size,
                          NULL, NULL) &&
                 name_type(import, owner, names->type);
    dotnet_signature_print(names->parameters, sizeof names->parameters, signature, size, name_token,
                           import);
    find_state_machine(import, method, names->state_machine);
    com_release(import);
    *names->method = '\0';
    append_as_utf8(names->method, wide);
    return named;
}

void runtime_mark_no_inlining(struct definition definition)
{
    token method = METHOD_TABLE | definition.row;
    struct com_object *import =
        open_metadata(definition.module, OPEN_FOR_READING, &metadata_import);
    if (!import)
        return;
    uint32_t address;
    uint32_t flags = 0;
    bool lacks_flag =
        COM_CALL(import, SLOT_GET_RVA, (token, uint32_t *, uint32_t *), method, &address, &flags) &&
        !(flags & NO_INLINING);
    com_release(import);
    struct com_object *emit =
        lacks_flag ? open_metadata(definition.module, OPEN_FOR_WRITING, &metadata_emit) : NULL;
    if (!emit)
        return;
    (void)COM_CALL(emit, SLOT_SET_METHOD_IMPL_FLAGS, (token, uint32_t), method,
                   flags | NO_INLINING);
    com_release(emit);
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
