#include "runtimes/dotnet/method_events.h"

#include "runtimes/dotnet/pe_image.h"

/* The ids of events, and the flags in them. */
enum {
    METHOD_LOADED = 143,
    MODULE_LOADED = 152,
    ASSEMBLY_LOADED = 154,
    METHOD_MAPPED = 190,
    RUNDOWN_MAP = 150,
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
    WAITING_MAX = 1 << 22,
    MAPPINGS_SENT_MAX = 7000, /* a longer map is cut, by IL offset and not by address */
    ORIGIN_SIZE_MAX = 8192,
};

struct loaded_module {
    uint64_t assembly;
    struct buffer origin; /* the id of its PDB, and both paths; empty if it has no id */
};

struct unmapped {
    struct listed_method method; /* without a name if there is none */
    size_t position;             /* among those that wait, unless it has been taken */
};

struct assembly {
    bool is_collectible;
    struct buffer name;
};

static void free_method(struct listed_method *method)
{
    free(TAKE(method->name));
    buffer_free(&method->details);
    buffer_free(&method->il_map);
}

/* A signature has a blank for the method's name: "instance void  (int32)". */
static void add_method(struct method_events *events, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    bool is_rundown = event->provider == NETTRACE_RUNDOWN;
    struct listed_method method = {.time = is_rundown ? 0 : event->time,
                                   .id = cursor_u64(&payload)};
    method.module = cursor_u64(&payload);
    method.start = cursor_u64(&payload);
    method.size = cursor_u32(&payload);
    uint32_t token = cursor_u32(&payload);
    method.row = token >> 24 == TABLE_METHODS ? token & 0xffffff : 0;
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
                      blank ? blank + 2 : "()", replaces ? "[OptimizedTier1OSR]" : "[Other]");
    if (!is_rundown) {
        struct unmapped *last = map_find_or_add(&events->unmapped, event->thread, sizeof *last);
        free_method(&last->method);
        *last = (struct unmapped){method, events->waiting.count};
        last->method.name = copy_string(method.name);
    } else {
        if (events->mapped_id == method.id && !method.is_precompiled)
            buffer_add(&method.il_map, events->early_map.bytes, events->early_map.size);
        events->early_map.size = 0;
    }
    vector_push(&events->waiting, method);
}

static void add_late_map(struct method_events *events, uint64_t thread, uint64_t id,
                         struct cursor map)
{
    struct unmapped *last = map_pointer(&events->unmapped, thread);
    if (!last || last->method.id != id || events->waiting.count == WAITING_MAX)
        return;
    if (last->position >= events->waiting.count ||
        events->waiting.items[last->position].start != last->method.start) {
        last->position = events->waiting.count;
        vector_push(&events->waiting, last->method);
        last->method.name = NULL;
    }
    struct buffer *kept = &events->waiting.items[last->position].il_map;
    kept->size = 0;
    buffer_add(kept, map.bytes, map.size);
    free_method(&last->method);
    free(last);
    map_remove(&events->unmapped, thread);
}

/* It has all the IL offsets, and then all the offsets in the code. */
static void add_map(struct method_events *events, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    uint64_t id = cursor_u64(&payload);
    cursor_u64(&payload); /* the version of its code */
    bool is_cold_part = cursor_u8(&payload);
    uint16_t count = cursor_u16(&payload);
    struct cursor map = cursor_slice(&payload, count * sizeof(struct il_mapping));
    cursor_u16(&payload); /* the runtime's instance */
    /* The PDB knows nothing of IL that a profiler has rewritten. */
    if (cursor_u64(&payload) || is_cold_part || count >= MAPPINGS_SENT_MAX)
        map.size = 0;
    if (event->provider != NETTRACE_RUNDOWN) {
        add_late_map(events, event->thread, id, map);
        return;
    }
    events->mapped_id = id;
    events->early_map.size = 0;
    buffer_add(&events->early_map, map.bytes, map.size);
}

static void add_module(struct method_events *events, struct cursor payload)
{
    static const uint8_t no_id[PDB_ID_SIZE];
    struct loaded_module *module =
        map_find_or_add(&events->modules, cursor_u64(&payload), sizeof *module);
    module->assembly = cursor_u64(&payload);
    cursor_u64(&payload); /* its flags */
    CLEANUP(buffer_free) struct buffer paths = {0};
    CLEANUP(buffer_free) struct buffer native_path = {0};
    nettrace_take_text(&payload, &paths);
    buffer_add_byte(&paths, '\0');
    nettrace_take_text(&payload, &native_path);
    cursor_u16(&payload); /* the runtime's instance */
    const void *id = cursor_bytes(&payload, PDB_ID_SIZE);
    cursor_u32(&payload); /* its age */
    nettrace_take_text(&payload, &paths);
    module->origin.size = 0;
    if (!id || memcmp(id, no_id, PDB_ID_SIZE) == 0 || paths.size > ORIGIN_SIZE_MAX)
        return;
    buffer_add(&module->origin, id, PDB_ID_SIZE);
    buffer_add(&module->origin, buffer_text(&paths), paths.size + 1);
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
    if (!is_rundown && event->provider != NETTRACE_RUNTIME)
        return;
    if (event->id == (is_rundown ? RUNDOWN_METHOD : METHOD_LOADED))
        add_method(events, event);
    else if (event->id == (is_rundown ? RUNDOWN_MAP : METHOD_MAPPED))
        add_map(events, event);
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
        free_method(method);
    vector_free(methods);
}

void method_events_free(struct method_events *events)
{
    map_for_each (entry, &events->assemblies) {
        buffer_free(&((struct assembly *)entry->value.pointer)->name);
        free(entry->value.pointer);
    }
    map_free(&events->assemblies);
    map_for_each (entry, &events->modules)
        buffer_free(&((struct loaded_module *)entry->value.pointer)->origin);
    map_free_with_values(&events->modules);
    map_for_each (entry, &events->unmapped)
        free_method(&((struct unmapped *)entry->value.pointer)->method);
    map_free_with_values(&events->unmapped);
    buffer_free(&events->early_map);
    method_list_free(&events->waiting);
}

static void write_details(struct listed_method *method, const struct loaded_module *module)
{
    buffer_add(&method->details, module->origin.bytes, module->origin.size);
    buffer_add(&method->details, &method->row, sizeof method->row);
    buffer_add_byte(&method->details, method->is_precompiled);
    buffer_add(&method->details, method->il_map.bytes, method->il_map.size);
}

bool method_origin_read(struct cursor details, struct method_origin *origin, il_map *map)
{
    origin->pdb_id = cursor_bytes(&details, PDB_ID_SIZE);
    origin->assembly_path = cursor_string(&details);
    origin->pdb_path = cursor_string(&details);
    origin->method = cursor_u32(&details);
    origin->is_precompiled = cursor_u8(&details);
    struct cursor il_offsets = cursor_slice(&details, cursor_remaining(&details) / 2);
    while (cursor_remaining(&details))
        vector_push(map,
                    (struct il_mapping){cursor_u32(&details), (int32_t)cursor_u32(&il_offsets)});
    return !details.failed;
}

static bool complete(const struct method_events *events, struct listed_method *method)
{
    const struct loaded_module *module = map_pointer(&events->modules, method->module);
    struct assembly *assembly = module ? map_pointer(&events->assemblies, module->assembly) : NULL;
    if (!assembly)
        return false;
    AUTO_FREE char *bare = method->name;
    method->name = format_string("%.*s[%s] %s", (int)method->assembly_at, bare,
                                 buffer_text(&assembly->name), bare + method->assembly_at);
    method->is_collectible |= assembly->is_collectible;
    if (module->origin.size && method->row)
        write_details(method, module);
    buffer_free(&method->il_map);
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
