#include "runtimes/dotnet/method_events.h"

/* The ids of events, and the flags in them. */
enum {
    METHOD_LOADED = 143,
    MODULE_LOADED = 152,
    ASSEMBLY_LOADED = 154,
    RUNDOWN_METHOD = 144,
    RUNDOWN_END = 146,
    RUNDOWN_MODULE = 154,
    RUNDOWN_ASSEMBLY = 156,

    METHOD_IS_DYNAMIC = 1,
    METHOD_IS_COMPILED = 8,
    METHOD_IS_HELPER = 0x10,
    METHOD_TIER_SHIFT = 7,
    METHOD_TIER_MASK = 7,
    TIER_ON_STACK_REPLACEMENT = 5,
    ASSEMBLY_IS_COLLECTIBLE = 8,
};

enum {
    WAITING_MAX = 1 << 22
};

struct assembly {
    bool is_collectible;
    struct buffer name;
};

/* A signature has a blank for the method's name: "instance void  (int32)". */
static void add_method(struct method_events *events, struct cursor payload, uint64_t time)
{
    cursor_u64(&payload); /* its id */
    struct listed_method method = {.time = time, .module = cursor_u64(&payload)};
    method.start = cursor_u64(&payload);
    method.size = cursor_u32(&payload);
    cursor_u32(&payload); /* its token */
    uint32_t flags = cursor_u32(&payload);
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(buffer_free) struct buffer signature = {0};
    nettrace_take_text(&payload, &name);
    buffer_add_string(&name, "::");
    nettrace_take_text(&payload, &name);
    nettrace_take_text(&payload, &signature);
    const char *blank = strstr(buffer_text(&signature), "  (");
    if (payload.failed || flags & METHOD_IS_HELPER || events->waiting.count == WAITING_MAX)
        return;
    bool replaces = (flags >> METHOD_TIER_SHIFT & METHOD_TIER_MASK) == TIER_ON_STACK_REPLACEMENT;
    method.is_precompiled = !(flags & (METHOD_IS_COMPILED | METHOD_IS_DYNAMIC));
    method.is_collectible = flags & METHOD_IS_DYNAMIC;
    method.assembly_at = blank ? (size_t)(blank + 1 - signature.bytes) : 0;
    method.name =
        format_string("%.*s%s%s%s", (int)method.assembly_at, signature.bytes, buffer_text(&name),
                      blank ? blank + 2 : "()", replaces ? "[OptimizedTier1OSR]" : "");
    vector_push(&events->waiting, method);
}

static void add_module(struct method_events *events, struct cursor payload)
{
    uint64_t module = cursor_u64(&payload);
    map_insert(&events->modules, module)->number = cursor_u64(&payload);
}

static void add_assembly(struct method_events *events, struct cursor payload)
{
    struct assembly *assembly =
        map_find_or_add(&events->assemblies, cursor_u64(&payload), sizeof *assembly);
    cursor_bytes(&payload, 2 * sizeof(uint64_t)); /* its domain and its binding */
    assembly->is_collectible = cursor_u32(&payload) & ASSEMBLY_IS_COLLECTIBLE;
    assembly->name.size = 0;
    nettrace_take_text(&payload, &assembly->name);
    /* "Name, Version=1.0.0.0, Culture=..." */
    assembly->name.size = strcspn(buffer_text(&assembly->name), ",");
}

void method_events_accept(struct method_events *events, const struct nettrace_event *event)
{
    bool is_rundown = event->provider == NETTRACE_RUNDOWN;
    if (event->provider == NETTRACE_OTHER)
        return;
    if (event->id == (is_rundown ? RUNDOWN_METHOD : METHOD_LOADED))
        add_method(events, event->payload, is_rundown ? 0 : event->time);
    else if (event->id == (is_rundown ? RUNDOWN_MODULE : MODULE_LOADED))
        add_module(events, event->payload);
    else if (event->id == (is_rundown ? RUNDOWN_ASSEMBLY : ASSEMBLY_LOADED))
        add_assembly(events, event->payload);
    else if (is_rundown && event->id == RUNDOWN_END)
        events->has_whole_rundown = true;
}

void method_list_free(method_list *methods)
{
    vector_for_each (method, methods)
        free(method->name);
    vector_free(methods);
}

void method_events_free(struct method_events *events)
{
    map_for_each (entry, &events->assemblies) {
        buffer_free(&((struct assembly *)entry->value.pointer)->name);
        free(entry->value.pointer);
    }
    map_free(&events->assemblies);
    map_free(&events->modules);
    method_list_free(&events->waiting);
}

static bool complete(const struct method_events *events, struct listed_method *method)
{
    const union map_value *module = map_find(&events->modules, method->module);
    struct assembly *assembly = module ? map_pointer(&events->assemblies, module->number) : NULL;
    if (!assembly)
        return false;
    AUTO_FREE char *bare = method->name;
    method->name = format_string("%.*s[%s] %s", (int)method->assembly_at, bare,
                                 buffer_text(&assembly->name), bare + method->assembly_at);
    method->is_collectible |= assembly->is_collectible;
    return true;
}

method_list method_events_take(struct method_events *events)
{
    method_list taken = {0};
    size_t kept = 0;
    vector_for_each (method, &events->waiting) {
        if (complete(events, method))
            vector_push(&taken, *method);
        else
            events->waiting.items[kept++] = *method;
    }
    events->waiting.count = kept;
    vector_sort_by(&taken, time);
    return taken;
}
