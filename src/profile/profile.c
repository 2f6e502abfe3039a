#include "profile/profile.h"

#include "base/map.h"
#include "base/system.h"

#include <inttypes.h>

/* A name is printed and compared once for each use, and a file can use one very often. */
const char *profile_intern(struct profile *profile, const char *text)
{
    if (!text || strnlen(text, STRING_SIZE_MAX + 1) <= STRING_SIZE_MAX)
        return string_pool_intern(profile->strings, text);
    AUTO_FREE char *cut = format_string("%.*s...", STRING_SIZE_MAX - 3, text);
    return string_pool_intern(profile->strings, cut);
}

struct shared_strings {
    struct string_pool pool;
    size_t users;
};

static struct profile *new_with_strings(struct shared_strings *strings)
{
    struct profile *profile = allocate(1, sizeof *profile);
    profile->strings = &strings->pool;
    strings->users++;
    profile_add_process(profile, &(struct process){.pid = -1, .parent_pid = -1});
    profile_add_thread(profile, &(struct thread){.tid = -1});
    profile_add_module(profile, NULL, NULL);
    profile_add_function(profile, &(struct function){0});
    profile_add_frame(profile, &(struct frame){0});
    vector_push(&profile->stacks, (struct stack){0});
    vector_push(&profile->label_sets, (struct label_set){0});
    return profile;
}

struct profile *profile_new(void)
{
    return new_with_strings(allocate(1, sizeof(struct shared_strings)));
}

struct profile *profile_new_beside(const struct profile *other)
{
    return new_with_strings(CONTAINER_OF(other->strings, struct shared_strings, pool));
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    vector_free(&profile->properties);
    vector_free(&profile->types);
    vector_free(&profile->processes);
    vector_free(&profile->threads);
    vector_free(&profile->modules);
    vector_free(&profile->functions);
    vector_free(&profile->frames);
    vector_free(&profile->stacks);
    vector_free(&profile->label_sets);
    vector_free(&profile->kept_sources);
    vector_free(&profile->kept_code);
    vector_free(&profile->named_frames);
    struct shared_strings *strings = CONTAINER_OF(profile->strings, struct shared_strings, pool);
    if (!--strings->users) {
        string_pool_free(&strings->pool);
        free(strings);
    }
    arena_free(&profile->arena);
    arena_free(&profile->lent_arena);
    hash_index_free(&profile->property_index);
    hash_index_free(&profile->type_index);
    hash_index_free(&profile->process_index);
    hash_index_free(&profile->thread_index);
    hash_index_free(&profile->module_index);
    hash_index_free(&profile->function_index);
    hash_index_free(&profile->frame_index);
    hash_index_free(&profile->stack_index);
    hash_index_free(&profile->label_set_index);
    hash_index_free(&profile->kept_source_index);
    hash_index_free(&profile->kept_code_index);
    free(profile);
}

void profile_free_indirect(struct profile **profile)
{
    profile_free(*profile);
}

/* Appends a row to a table and to its index, and gives the row's id. */
#define APPEND(table, index, hash, row)                                                            \
    (hash_index_add(index, hash, (uint32_t)(table)->count), vector_push(table, row),               \
     (uint32_t)(table)->count - 1)

void profile_add_property(struct profile *profile, const char *key, const char *value)
{
    struct property added = {profile_intern(profile, key),
                             string_pool_intern(profile->strings, value)};
    uint64_t hash = seeded_mix((uintptr_t)added.key, (uintptr_t)added.value);
    hash_index_for_each (probe, &profile->property_index, hash)
        if (memcmp(&profile->properties.items[probe.row], &added, sizeof added) == 0)
            return;
    (void)APPEND(&profile->properties, &profile->property_index, hash, added);
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *note = format_string_list(format, arguments);
    va_end(arguments);
    profile_add_property(profile, PROPERTY_NOTE, note);
}

void profile_add_number(struct profile *profile, const char *key, uint64_t value)
{
    AUTO_FREE char *text = format_string("%" PRIu64, value);
    profile_add_property(profile, key, text);
}

const char *profile_property(const struct profile *profile, const char *key)
{
    for (size_t i = profile->properties.count; i-- > 0;)
        if (strcmp(profile->properties.items[i].key, key) == 0)
            return profile->properties.items[i].value;
    return NULL;
}

uint64_t profile_number(const struct profile *profile, const char *key, uint64_t fallback)
{
    const char *text = profile_property(profile, key);
    return text ? strtoull(text, NULL, 10) : fallback;
}

uint64_t profile_start_date(const struct profile *profile)
{
    const char *start = profile_property(profile, PROPERTY_START);
    const char *offset = profile_property(profile, PROPERTY_WALL_OFFSET);
    return start && offset ? strtoull(start, NULL, 10) + strtoull(offset, NULL, 10) : 0;
}

static bool same_field(const struct field *a, const struct field *b)
{
    return strcmp(a->name, b->name) == 0 && a->kind == b->kind && a->place == b->place &&
           a->offset == b->offset && a->size == b->size && a->element_size == b->element_size &&
           a->is_signed == b->is_signed;
}

static bool same_type(const struct event_type *a, const struct event_type *b)
{
    if (a->name != b->name || a->unit != b->unit || a->is_tracepoint != b->is_tracepoint ||
        (a->attributes ^ b->attributes) & TYPE_COUNTED || a->big_endian != b->big_endian ||
        a->field_count != b->field_count)
        return false;
    for (uint32_t i = 0; i < a->field_count; i++)
        if (!same_field(&a->fields[i], &b->fields[i]))
            return false;
    return true;
}

type_id profile_add_type(struct profile *profile, const struct event_type *type)
{
    struct event_type added = *type;
    added.name = profile_intern(profile, type->name);
    added.unit = profile_intern(profile, type->unit);
    uint64_t hash = seeded_mix((uintptr_t)added.name, (uintptr_t)added.unit);
    for (uint32_t i = 0; i < type->field_count; i++)
        hash = seeded_mix(hash + (uintptr_t)profile_intern(profile, type->fields[i].name),
                          key_of_pair(type->fields[i].offset, type->fields[i].size));
    hash_index_for_each (probe, &profile->type_index, hash)
        if (same_type(&profile->types.items[probe.row], &added))
            return probe.row;
    struct field *fields =
        arena_copy(&profile->arena, type->fields, type->field_count * sizeof *fields);
    for (uint32_t i = 0; i < type->field_count; i++)
        fields[i].name = profile_intern(profile, fields[i].name);
    added.fields = fields;
    return APPEND(&profile->types, &profile->type_index, hash, added);
}

process_id profile_add_process(struct profile *profile, const struct process *process)
{
    struct process added = *process;
    added.name = profile_intern(profile, process->name);
    uint64_t hash = seeded_mix(key_of_pair((uint32_t)added.pid, (uint32_t)added.parent_pid),
                               (uintptr_t)added.name);
    hash_index_for_each (probe, &profile->process_index, hash)
        if (memcmp(&profile->processes.items[probe.row], &added, sizeof added) == 0)
            return probe.row;
    return APPEND(&profile->processes, &profile->process_index, hash, added);
}

thread_id profile_add_thread(struct profile *profile, const struct thread *thread)
{
    struct thread added = *thread;
    added.name = profile_intern(profile, thread->name);
    uint64_t hash =
        seeded_mix(key_of_pair(added.process, (uint32_t)added.tid), (uintptr_t)added.name);
    hash_index_for_each (probe, &profile->thread_index, hash)
        if (memcmp(&profile->threads.items[probe.row], &added, sizeof added) == 0)
            return probe.row;
    return APPEND(&profile->threads, &profile->thread_index, hash, added);
}

module_id profile_add_module(struct profile *profile, const char *path, const char *build_id)
{
    return profile_add_module_variant(profile, path, build_id, 0);
}

module_id profile_add_module_variant(struct profile *profile, const char *path,
                                     const char *build_id, uint64_t variant)
{
    struct module added = {.path = profile_intern(profile, path),
                           .build_id = profile_intern(profile, build_id),
                           .variant = variant};
    uint64_t hash = seeded_mix((uintptr_t)added.path + variant, (uintptr_t)added.build_id);
    hash_index_for_each (probe, &profile->module_index, hash) {
        const struct module *known = &profile->modules.items[probe.row];
        if (known->path == added.path && known->build_id == added.build_id &&
            known->variant == variant)
            return probe.row;
    }
    added.name = profile_intern(profile, base_name(added.path));
    return APPEND(&profile->modules, &profile->module_index, hash, added);
}

static bool same_function(const struct function *a, const struct function *b)
{
    return a->kind == b->kind && a->module == b->module && a->bare_name == b->bare_name &&
           identifying_file(a) == identifying_file(b) && a->synthetic == b->synthetic &&
           a->signature == b->signature && a->variant == b->variant &&
           identifying_line(a) == identifying_line(b);
}

/* Most functions have none of the texts that tell namesakes apart. */
static const char *intern_if_any(struct profile *profile, const char *text)
{
    return (text && *text) || !profile->functions.count ? profile_intern(profile, text)
                                                        : profile->functions.items[0].name;
}

static function_id add_interned_function(struct profile *profile, const struct function *function)
{
    uint64_t hash = seeded_mix(key_of_pair(function->module, identifying_line(function)),
                               (uintptr_t)function->bare_name);
    hash = seeded_mix(seeded_mix(hash, (uintptr_t)identifying_file(function)) +
                          (uintptr_t)function->signature,
                      (uintptr_t)function->variant);
    hash_index_for_each (probe, &profile->function_index, hash) {
        struct function *known = &profile->functions.items[probe.row];
        if (!same_function(known, function))
            continue;
        /* A copy from another profile may have met a namesake since. */
        if (function->name != function->bare_name)
            known->name = function->name;
        if (*function->origin) {
            known->origin = function->origin;
            known->caption_needs_origin = function->caption_needs_origin;
        }
        return probe.row;
    }
    profile->has_waits |= function->wait != WAIT_NONE;
    profile->gaps |= function->gap ? 1U << function->gap : 0;
    return APPEND(&profile->functions, &profile->function_index, hash, *function);
}

function_id profile_add_function(struct profile *profile, const struct function *function)
{
    struct function added = *function;
    added.name = profile_intern(profile, function->name);
    bool has_grown = function->bare_name && function->bare_name != function->name;
    added.bare_name = has_grown ? profile_intern(profile, function->bare_name) : added.name;
    added.file = intern_if_any(profile, function->file);
    added.signature = intern_if_any(profile, function->signature);
    added.variant = intern_if_any(profile, function->variant);
    added.origin = intern_if_any(profile, function->origin);
    return add_interned_function(profile, &added);
}

function_id profile_copy_function(struct profile *profile, const struct function *function,
                                  const struct string_pool *strings)
{
    return strings == profile->strings ? add_interned_function(profile, function)
                                       : profile_add_function(profile, function);
}

/* Nearly always it is, and comparing costs less than a look-up. */
static bool is_in_own_file(const struct profile *profile, const struct location *location)
{
    const char *own = profile->functions.items[location->function].file;
    return location->file == own || strncmp(location->file ?: "", own, STRING_SIZE_MAX - 3) == 0;
}

static const struct location *copy_locations(struct profile *profile,
                                             const struct location *locations, uint32_t count)
{
    struct location *copy = arena_copy(&profile->arena, locations, count * sizeof *copy);
    for (uint32_t i = 0; i < count; i++)
        copy[i].file = is_in_own_file(profile, &copy[i])
                           ? profile->functions.items[copy[i].function].file
                           : intern_if_any(profile, copy[i].file);
    return copy;
}

static bool same_frame(const struct frame *known, const struct frame *frame)
{
    if (known->kind != frame->kind || known->module != frame->module ||
        known->address != frame->address || known->flags != frame->flags)
        return false;
    if (frame->module)
        return true;
    if (known->location_count != frame->location_count)
        return false;
    for (uint32_t i = 0; i < frame->location_count; i++) {
        const struct location *a = &known->locations[i];
        const struct location *b = &frame->locations[i];
        if (a->function != b->function || a->line != b->line ||
            (a->file != b->file &&
             strncmp(a->file, b->file ? b->file : "", STRING_SIZE_MAX - 3) != 0))
            return false;
    }
    return true;
}

#define NO_FRAME UINT32_MAX

static uint64_t hash_of_frame(const struct profile *profile, const struct frame *frame)
{
    uint64_t hash = seeded_mix(key_of_pair(frame->module, frame->flags), frame->address);
    for (uint32_t i = 0; !frame->module && i < frame->location_count; i++) {
        const struct location *location = &frame->locations[i];
        hash = seeded_mix(hash, key_of_pair(location->function, location->line));
        if (location->file && *location->file && !is_in_own_file(profile, location))
            hash ^= seeded_bytes(location->file, strnlen(location->file, STRING_SIZE_MAX - 3));
    }
    return hash;
}

static frame_id find_frame(const struct profile *profile, const struct frame *frame, uint64_t hash)
{
    hash_index_for_each (probe, &profile->frame_index, hash)
        if (same_frame(&profile->frames.items[probe.row], frame))
            return probe.row;
    return NO_FRAME;
}

/* Of equal rows only the first is entered, or a file could crowd one place of the index. */
static void index_new_frames(struct profile *profile)
{
    for (; profile->indexed_frames < profile->frames.count; profile->indexed_frames++) {
        const struct frame *frame = &profile->frames.items[profile->indexed_frames];
        uint64_t hash = hash_of_frame(profile, frame);
        if (find_frame(profile, frame, hash) == NO_FRAME)
            hash_index_add(&profile->frame_index, hash, (uint32_t)profile->indexed_frames);
    }
}

frame_id profile_append_frame(struct profile *profile, const struct frame *frame)
{
    frame_id id = (frame_id)profile->frames.count;
    struct frame added = *frame;
    added.locations = added.location_count
                          ? copy_locations(profile, frame->locations, frame->location_count)
                          : NULL;
    profile->frame_flags |= added.flags;
    vector_push(&profile->frames, added);
    if (added.module && added.location_count)
        vector_push(&profile->named_frames, id);
    return id;
}

frame_id profile_add_frame(struct profile *profile, const struct frame *frame)
{
    index_new_frames(profile);
    uint64_t hash = hash_of_frame(profile, frame);
    frame_id id = find_frame(profile, frame, hash);
    if (id == NO_FRAME) {
        hash_index_add(&profile->frame_index, hash, (uint32_t)profile->indexed_frames++);
        return profile_append_frame(profile, frame);
    }
    profile_name_frame(profile, id, frame->locations, frame->location_count);
    return id;
}

frame_id profile_add_bare_frame(struct profile *profile, const struct function *function)
{
    struct location location = {.function = profile_add_function(profile, function)};
    struct frame frame = {.kind = function->kind, .locations = &location, .location_count = 1};
    return profile_add_frame(profile, &frame);
}

static bool same_locations(const struct frame *a, const struct frame *b)
{
    if (a->location_count != b->location_count)
        return false;
    for (uint32_t i = 0; i < a->location_count; i++)
        if (a->locations[i].function != b->locations[i].function ||
            a->locations[i].line != b->locations[i].line)
            return false;
    return true;
}

frame_id profile_add_named_frame(struct profile *profile, const struct frame *frame)
{
    frame_id id = profile_add_frame(profile, frame);
    if (same_locations(&profile->frames.items[id], frame))
        return id;
    struct frame without_module = *frame;
    without_module.module = 0;
    return profile_add_frame(profile, &without_module);
}

static bool same_stack(struct stack a, struct stack b)
{
    return a.caller == b.caller && a.frame == b.frame;
}

static inline stack_id find_stack(const struct profile *profile, struct stack node)
{
    hash_index_for_each (probe, &profile->stack_index, key_of_pair(node.caller, node.frame))
        if (same_stack(profile->stacks.items[probe.row], node))
            return probe.row;
    return 0;
}

/* Of equal rows only the first is entered, as for frames. */
static void index_new_stacks(struct profile *profile)
{
    for (size_t id = max_u64(profile->indexed_stacks, 1); id < profile->stacks.count; id++) {
        struct stack node = profile->stacks.items[id];
        if (node.caller != id - 1 && !find_stack(profile, node))
            hash_index_add(&profile->stack_index, key_of_pair(node.caller, node.frame),
                           (uint32_t)id);
    }
    profile->indexed_stacks = profile->stacks.count;
}

/*
 * Most nodes are added right after their caller, as the rest of a new stack. Those are found there,
 * and stay out of the index, where each look-up would be a cache miss.
 */
stack_id profile_add_stack(struct profile *profile, stack_id caller, frame_id frame)
{
    struct stack added = {caller, frame};
    stack_id next = caller + 1;
    if (next == profile->stacks.count) {
        profile->indexed_stacks += profile->indexed_stacks == next;
        return profile_append_stack(profile, caller, frame);
    }
    if (same_stack(profile->stacks.items[next], added))
        return next;
    if (profile->indexed_stacks < profile->stacks.count)
        index_new_stacks(profile);
    stack_id known = find_stack(profile, added);
    if (known)
        return known;
    hash_index_add(&profile->stack_index, key_of_pair(caller, frame),
                   (uint32_t)profile->indexed_stacks++);
    return profile_append_stack(profile, caller, frame);
}

void profile_name_frame(struct profile *profile, frame_id frame, const struct location *locations,
                        uint32_t count)
{
    struct frame *named = &profile->frames.items[frame];
    if (!named->module || named->location_count || !count)
        return;
    named->locations = copy_locations(profile, locations, count);
    named->location_count = count;
    vector_push(&profile->named_frames, frame);
}

function_id profile_add_unnamed_function(struct profile *profile, enum code_kind kind,
                                         module_id module, uint64_t address,
                                         enum function_role role)
{
    AUTO_FREE char *name =
        format_string("%s+0x%" PRIx64, profile->modules.items[module].name, address);
    return profile_add_function(
        profile, &(struct function){.kind = kind, .module = module, .name = name, .role = role});
}

void profile_name_remaining_frames(struct profile *profile)
{
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (frame->location_count)
            continue;
        struct location location = {
            .function = profile_add_unnamed_function(profile, frame->kind, frame->module,
                                                     frame->address, ROLE_ORDINARY)};
        profile_name_frame(profile, id, &location, 1);
    }
}

const char *code_kind_name(enum code_kind kind)
{
    static const char *const names[] = {
        [CODE_NATIVE] = "native", [CODE_KERNEL] = "kernel", [CODE_PYTHON] = "python",
        [CODE_DOTNET] = "dotnet", [CODE_JIT] = "jit",
    };
    return names[kind];
}
