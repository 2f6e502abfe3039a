#include "coreclr/metadata.h"

#include "abi/bounded_text.h"
#include "coreclr/image.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum import_slot {
    SLOT_GET_TYPE_DEF_PROPS = 12,
    SLOT_GET_TYPE_REF_PROPS = 14,
    SLOT_FIND_METHOD = 27,
    SLOT_GET_METHOD_PROPS = 30,
    SLOT_GET_MEMBER_REF_PROPS = 31,
    SLOT_GET_SIG_FROM_TOKEN = 41,
    SLOT_GET_TYPE_SPEC_FROM_TOKEN = 44,
    SLOT_GET_CUSTOM_ATTRIBUTE_BY_NAME = 60,
    SLOT_GET_NESTED_CLASS_PROPS = 62,
    SLOT_GET_METHOD_SPEC_PROPS = 67,
};

enum emit_slot {
    SLOT_GET_TOKEN_FROM_SIG = 23,
    SLOT_SET_METHOD_IMPL_FLAGS = 48,
};

enum dispenser_slot {
    SLOT_OPEN_SCOPE_ON_MEMORY = 5,
};

enum {
    TYPE_REFERENCE_TABLE = 0x01000000,
    TYPE_TABLE = 0x02000000,
    MEMBER_REFERENCE_TABLE = 0x0a000000,
    TYPE_INSTANCE_TABLE = 0x1b000000,
    METHOD_INSTANCE_TABLE = 0x2b000000,
    OPEN_FOR_READING = 0,
    OPEN_FOR_WRITING = 1,
    OPEN_READ_ONLY = 0x10,
    NESTING_MAX = 32,
};

enum method_flag {
    IS_ABSTRACT = 0x400,
};

enum implementation_flag {
    CODE_TYPE_MASK = 0x3, /* 0 for IL */
    CODE_TYPE_RUNTIME = 0x3,
    NO_INLINING = 0x8,
    /* The runtime makes its state machine, and its IL returns another type than it declares. */
    IS_RUNTIME_ASYNC = 0x2000,
};

static const struct guid import_interface = {
    0xfce5efa0, 0x8bba, 0x4f8e, {0xa0, 0x36, 0x8f, 0x20, 0x22, 0xb0, 0x84, 0x66}};
static const struct guid emit_interface = {
    0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};
static const struct guid dispenser_class = {
    0xe5cb7a31, 0x7512, 0x11d2, {0x89, 0xce, 0x00, 0x80, 0xc7, 0x92, 0xe5, 0xd8}};
static const struct guid dispenser_interface = {
    0x809c652e, 0x7396, 0x11d2, {0x97, 0x71, 0x00, 0xa0, 0xc9, 0xb4, 0xd5, 0x0c}};

static struct com_object *dispenser;

/* A single-file application has the runtime in its program. */
static void find_dispenser(void)
{
    void *library = dlopen("libcoreclr.so", RTLD_LAZY | RTLD_NOLOAD);
    com_result (*get)(const struct guid *, const struct guid *, struct com_object **) =
        dlsym(library ?: RTLD_DEFAULT, "MetaDataGetDispenser");
    if (get)
        get(&dispenser_class, &dispenser_interface, &dispenser);
}

struct com_object *metadata_open_own(clr_module module)
{
    return runtime_metadata(module, OPEN_FOR_READING, &import_interface);
}

/* A module that the program builds has no image. */
struct com_object *metadata_open(clr_module module)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_dispenser);
    struct module_facts facts = runtime_module_facts(module);
    uint32_t size = 0;
    const void *bytes = facts.image ? image_metadata(facts.image, facts.is_flat, &size) : NULL;
    struct com_object *metadata = NULL;
    return bytes && dispenser &&
                   COM_CALL(dispenser, SLOT_OPEN_SCOPE_ON_MEMORY,
                            (const void *, uint32_t, uint32_t, const struct guid *,
                             struct com_object **),
                            bytes, size, OPEN_READ_ONLY, &import_interface, &metadata)
               ? metadata
               : metadata_open_own(module);
}

static token table_of(token any)
{
    return any & ~(token)ROW_MASK;
}

/* A method, or a reference to one. */
struct member {
    token owner;
    uint32_t flags, address, implementation;
    struct dotnet_blob signature;
};

/* `name` may be NULL. */
static bool read_member(struct com_object *metadata, token member, struct member *read,
                        utf16 name[RUNTIME_TEXT_MAX + 1])
{
    *read = (struct member){0};
    uint32_t room = name ? RUNTIME_TEXT_MAX : 0;
    if (table_of(member) == MEMBER_REFERENCE_TABLE)
        return COM_CALL(metadata, SLOT_GET_MEMBER_REF_PROPS,
                        (token, token *, utf16 *, uint32_t, void *, const uint8_t **, uint32_t *),
                        member, &read->owner, name, room, NULL, &read->signature.bytes,
                        &read->signature.size);
    return table_of(member) == METHOD_TABLE &&
           COM_CALL(metadata, SLOT_GET_METHOD_PROPS,
                    (token, token *, utf16 *, uint32_t, void *, uint32_t *, const uint8_t **,
                     uint32_t *, uint32_t *, uint32_t *),
                    member, &read->owner, name, room, NULL, &read->flags, &read->signature.bytes,
                    &read->signature.size, &read->address, &read->implementation);
}

struct method_facts metadata_method_facts(struct com_object *metadata, uint32_t row)
{
    struct member method;
    if (!read_member(metadata, METHOD_TABLE | row, &method, NULL))
        return (struct method_facts){.code = CODE_OF_NO_METHOD};
    struct method_facts facts = {CODE_IN_IL, !(method.implementation & NO_INLINING),
                                 method.signature};
    if (method.flags & IS_ABSTRACT || (method.implementation & CODE_TYPE_MASK) == CODE_TYPE_RUNTIME)
        facts.code = CODE_ABSENT;
    else if (!method.address || method.implementation & (CODE_TYPE_MASK | IS_RUNTIME_ASYNC))
        facts.code = CODE_NOT_IN_IL;
    return facts;
}

static struct dotnet_blob attribute_of(struct com_object *metadata, token owner, const utf16 *name)
{
    struct dotnet_blob value = {0};
    (void)COM_CALL(metadata, SLOT_GET_CUSTOM_ATTRIBUTE_BY_NAME,
                   (token, const utf16 *, const uint8_t **, uint32_t *), owner, name, &value.bytes,
                   &value.size);
    return value;
}

/*
 * All methods of a type with the attribute are, as with the types for a CPU's instructions. Those
 * that are "non-versionable" are inlined into precompiled code without any record.
 */
bool metadata_is_intrinsic(struct com_object *metadata, uint32_t row)
{
    const utf16 *intrinsic = u"System.Runtime.CompilerServices.IntrinsicAttribute";
    const utf16 *fixed = u"System.Runtime.Versioning.NonVersionableAttribute";
    token method = METHOD_TABLE | row;
    struct member read;
    return read_member(metadata, method, &read, NULL) &&
           (attribute_of(metadata, method, intrinsic).size ||
            attribute_of(metadata, read.owner, intrinsic).size ||
            attribute_of(metadata, method, fixed).size);
}

/* Adds the name of a TypeDef or a TypeRef. Gives the type around it, or 0. */
static token append_type(struct com_object *metadata, token type, char name[RUNTIME_TEXT_MAX])
{
    utf16 wide[RUNTIME_TEXT_MAX + 1];
    *wide = wide[RUNTIME_TEXT_MAX] = 0;
    token outer = 0;
    if (table_of(type) == TYPE_REFERENCE_TABLE)
        (void)COM_CALL(metadata, SLOT_GET_TYPE_REF_PROPS,
                       (token, token *, utf16 *, uint32_t, void *), type, &outer, wide,
                       RUNTIME_TEXT_MAX, NULL);
    else if (table_of(type) == TYPE_TABLE &&
             COM_CALL(metadata, SLOT_GET_TYPE_DEF_PROPS,
                      (token, utf16 *, uint32_t, void *, void *, void *), type, wide,
                      RUNTIME_TEXT_MAX, NULL, NULL, NULL))
        (void)COM_CALL(metadata, SLOT_GET_NESTED_CLASS_PROPS, (token, token *), type, &outer);
    append_as_utf8(name, wide);
    return table_of(outer) == table_of(type) && outer & ROW_MASK ? outer : 0;
}

/* From the inside out, each name goes before those so far. */
static void name_type(struct com_object *metadata, token type, char name[RUNTIME_TEXT_MAX])
{
    *name = '\0';
    type = append_type(metadata, type, name);
    for (int depth = 1; type && depth < NESTING_MAX; depth++) {
        char whole[RUNTIME_TEXT_MAX];
        *whole = '\0';
        type = append_type(metadata, type, whole);
        struct bounded_text text = {whole, strlen(whole), sizeof whole};
        bounded_add(&text, "+");
        bounded_add(&text, name);
        memcpy(name, whole, text.size + 1);
    }
}

/* An instantiation stands for its generic method or type. */
static bool read_definition(struct com_object *metadata, token *method, struct member *read,
                            utf16 name[RUNTIME_TEXT_MAX + 1])
{
    struct dotnet_blob blob = {0};
    *name = name[RUNTIME_TEXT_MAX] = 0;
    if (table_of(*method) == METHOD_INSTANCE_TABLE)
        (void)COM_CALL(metadata, SLOT_GET_METHOD_SPEC_PROPS,
                       (token, token *, const uint8_t **, uint32_t *), *method, method, &blob.bytes,
                       &blob.size);
    if (!read_member(metadata, *method, read, name))
        return false;
    if (table_of(read->owner) == TYPE_INSTANCE_TABLE &&
        COM_CALL(metadata, SLOT_GET_TYPE_SPEC_FROM_TOKEN, (token, const uint8_t **, uint32_t *),
                 read->owner, &blob.bytes, &blob.size))
        read->owner = dotnet_signature_generic_type(blob);
    return true;
}

bool metadata_method_names(struct com_object *metadata, token method, struct method_names *names)
{
    utf16 wide[RUNTIME_TEXT_MAX + 1];
    struct member read;
    if (!read_definition(metadata, &method, &read, wide))
        return false;
    name_type(metadata, read.owner, names->type);
    *names->method = '\0';
    append_as_utf8(names->method, wide);
    return true;
}

uint32_t metadata_callee(struct com_object *metadata, token callee)
{
    utf16 name[RUNTIME_TEXT_MAX + 1];
    struct member read;
    if (!read_definition(metadata, &callee, &read, name) || table_of(read.owner) != TYPE_TABLE)
        return 0;
    return table_of(callee) == METHOD_TABLE ||
                   COM_CALL(metadata, SLOT_FIND_METHOD,
                            (token, const utf16 *, const uint8_t *, uint32_t, token *), read.owner,
                            name, read.signature.bytes, read.signature.size, &callee)
               ? callee & ROW_MASK
               : 0;
}

static void name_token(void *metadata, token type, char *text, size_t room)
{
    char name[RUNTIME_TEXT_MAX] = "";
    append_type(metadata, type, name);
    bounded_add(&(struct bounded_text){text, 0, room}, name);
}

void metadata_parameters(struct com_object *metadata, uint32_t row, char *text, size_t room)
{
    struct dotnet_blob signature = metadata_method_facts(metadata, row).signature;
    dotnet_signature_print(text, room, signature.bytes, signature.size, name_token, metadata);
}

/* The attribute's value is the bytes 1 and 0, a length of one or two bytes, and the type's name. */
void metadata_state_machine(struct com_object *metadata, uint32_t row, char name[RUNTIME_TEXT_MAX])
{
    static const utf16 *const attributes[] = {
        u"System.Runtime.CompilerServices.AsyncStateMachineAttribute",
        u"System.Runtime.CompilerServices.IteratorStateMachineAttribute",
        u"System.Runtime.CompilerServices.AsyncIteratorStateMachineAttribute",
    };
    struct dotnet_blob value = {0};
    for (size_t i = 0; !value.size && i < sizeof attributes / sizeof *attributes; i++)
        value = attribute_of(metadata, METHOD_TABLE | row, attributes[i]);
    size_t length = 0;
    for (size_t at = value.size > 4 ? 3U + (value.bytes[2] >> 7) : value.size;
         at < value.size && value.bytes[at] && length + 1 < RUNTIME_TEXT_MAX; at++)
        if (value.bytes[at] != '\\')
            name[length++] = (char)value.bytes[at];
    name[length] = '\0';
}

struct dotnet_blob metadata_signature(struct com_object *metadata, token signature)
{
    struct dotnet_blob blob = {0};
    return COM_CALL(metadata, SLOT_GET_SIG_FROM_TOKEN, (token, const uint8_t **, uint32_t *),
                    signature, &blob.bytes, &blob.size)
               ? blob
               : (struct dotnet_blob){0};
}

token metadata_add_signature(clr_module module, struct dotnet_blob signature)
{
    struct com_object *emit = runtime_metadata(module, OPEN_FOR_WRITING, &emit_interface);
    if (!emit)
        return 0;
    token added = 0;
    bool is_added = COM_CALL(emit, SLOT_GET_TOKEN_FROM_SIG, (const uint8_t *, uint32_t, token *),
                             signature.bytes, signature.size, &added);
    com_release(emit);
    return is_added ? added : 0;
}

void metadata_mark_no_inlining(struct definition definition)
{
    token method = METHOD_TABLE | definition.row;
    struct com_object *own = metadata_open_own(definition.module);
    if (!own)
        return;
    struct member read;
    bool lacks_flag = read_member(own, method, &read, NULL) && !(read.implementation & NO_INLINING);
    com_release(own);
    struct com_object *emit =
        lacks_flag ? runtime_metadata(definition.module, OPEN_FOR_WRITING, &emit_interface) : NULL;
    if (!emit)
        return;
    (void)COM_CALL(emit, SLOT_SET_METHOD_IMPL_FLAGS, (token, uint32_t), method,
                   read.implementation | NO_INLINING);
    com_release(emit);
}
