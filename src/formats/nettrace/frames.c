#include "formats/nettrace/frames.h"

#include "base/hash.h"
#include "profile/gap.h"
#include "runtimes/dotnet/runtime.h"

struct description {
    function_id function;
    const struct method_lines *lines; /* or NULL */
};

void nettrace_frames_free(struct nettrace_frames *frames)
{
    method_events_free(&frames->events);
    method_list_free(&frames->methods);
    jit_list_free(&frames->list);
    assemblies_free(&frames->assemblies);
    root_release(frames->root);
    map_free_with_values(&frames->descriptions);
    map_free(&frames->frames);
}

/* The rundown repeats the methods that were compiled during the session, without their times. */
void nettrace_frames_index(struct nettrace_frames *frames, const char *symfs)
{
    frames->root = root_of_folder(symfs ?: "/");
    frames->assemblies = (struct assemblies){frames->root, .profile = frames->profile};
    frames->methods = method_events_take(&frames->events);
    CLEANUP(map_free) struct map timed = {0};
    vector_for_each (method, &frames->methods)
        if (method->time)
            map_insert(&timed, method->start);
    vector_for_each (method, &frames->methods) {
        struct jit_entry entry = {method->time, method->start, method->size, .name = method->name,
                                  .attached = method};
        if (method->time || !map_find(&timed, method->start))
            jit_list_add(&frames->list, entry, strlen(method->name));
    }
}

static const struct listed_method *method_at(const struct nettrace_frames *frames, uint64_t address,
                                             uint64_t time)
{
    const struct jit_entry *entry = jit_list_find(&frames->list, address, time);
    const struct listed_method *method = entry ? entry->attached : NULL;
    /* Other code may have been in its place. */
    return method && method->is_collectible && method->time > time ? NULL : method;
}

static const struct description *describe(struct nettrace_frames *frames,
                                          const struct listed_method *method)
{
    struct description *description =
        map_find_or_add(&frames->descriptions, (uintptr_t)method, sizeof *description);
    if (description->function)
        return description;
    CLEANUP(jit_name_free) struct jit_name name;
    jit_name_read(&dotnet_runtime, method->name, &name);
    if (frames->root && method->details.size)
        description->lines = assemblies_describe(
            &frames->assemblies, cursor_over(method->details.bytes, method->details.size), &name);
    struct function function = jit_name_function(&name, frames->profile);
    description->function = profile_add_function(frames->profile, &function);
    return description;
}

/* An address in a stack, with one taken off a return address. */
struct place {
    uint64_t address;
    bool is_return;
    const struct listed_method *method; /* or NULL */
};

static struct location locate(struct nettrace_frames *frames, struct place place,
                              const struct listed_method *callee)
{
    struct profile *profile = frames->profile;
    if (!place.method) {
        module_id module = profile_add_module(profile, GENERATED_MODULE_NAME, NULL);
        return (struct location){.function = profile_add_unnamed_function(
                                     profile, CODE_DOTNET, module, place.address, ROLE_ORDINARY)};
    }
    const struct description *description = describe(frames, place.method);
    function_id called = callee ? describe(frames, callee)->function : 0;
    const char *name = called ? profile->functions.items[called].bare_name : NULL;
    uint64_t offset = place.address - place.method->start;
    struct source_line line = {0};
    if (description->lines)
        line = place.is_return ? method_lines_find_call(description->lines, offset, name)
                               : method_lines_find(description->lines, offset);
    return (struct location){description->function, line.line, line.file};
}

static frame_id frame_at(struct nettrace_frames *frames, struct place place,
                         const struct listed_method *callee)
{
    frames->count++;
    frames->unnamed_count += !place.method;
    uint64_t key = hash_mix(hash_mix((uintptr_t)place.method, place.address), (uintptr_t)callee);
    uint64_t *frame = &map_insert(&frames->frames, key)->number;
    if (!*frame) {
        struct location location = locate(frames, place, callee);
        *frame =
            profile_add_frame(frames->profile, &(struct frame){CODE_DOTNET, .location_count = 1,
                                                               .locations = &location});
    }
    return (frame_id)*frame;
}

static struct place place_at(const struct nettrace_frames *frames, const struct ready_chain *chain,
                             size_t position, uint64_t time)
{
    bool is_return = chain_returns_to(chain, position);
    uint64_t address = chain->addresses[position] - is_return;
    return (struct place){address, is_return, method_at(frames, address, time)};
}

stack_id nettrace_stack(struct nettrace_frames *frames, const struct ready_chain *chain,
                        uint64_t time)
{
    struct profile *profile = frames->profile;
    stack_id stack =
        chain->gap ? profile_add_stack(profile, 0, profile_add_gap(profile, chain->gap)) : 0;
    struct place callee = place_at(frames, chain, chain->count - 1, time);
    for (size_t position = chain->count; position--;) {
        struct place place = callee;
        callee = position ? place_at(frames, chain, position - 1, time) : (struct place){0};
        stack = profile_add_stack(profile, stack, frame_at(frames, place, callee.method));
    }
    return stack;
}
