#include "coreclr/running_loops.h"

#include "abi/bounded_text.h"
#include "coreclr/methods.h"
#include "coreclr/tracer.h"

#include <stdlib.h>

enum {
    FRAMES_MAX = 1 << 16,
    /* The compiler's limit for a hot call, in bytes of IL. */
    INLINED_SIZE_MAX = 1024,
    INLINED_DEPTH_MAX = 4,
    CALLS_MAX = 4096, /* to look at for one loop */
};

struct running_frame {
    struct running_code code;
    clr_thread thread;
    uintptr_t address;
};

struct snapshot {
    size_t count;
    struct running_frame frames[FRAMES_MAX];
};

struct search {
    clr_module module;
    struct com_object *metadata;
    bool is_optimized; /* for certain; otherwise a callee that has been called is not inlined */
    unsigned calls_left;
};

static struct snapshot *first;

static void add_frame(void *context, clr_thread thread, uintptr_t address)
{
    struct snapshot *snapshot = context;
    if (snapshot->count < FRAMES_MAX)
        snapshot->frames[snapshot->count++] =
            (struct running_frame){.thread = thread, .address = address};
}

/* By all but the address. */
static int compare_frames(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct running_frame, address));
}

static struct snapshot *take_snapshot(void)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    runtime_visit_frames(add_frame, snapshot);
    for (size_t i = 0; i < snapshot->count; i++)
        snapshot->frames[i].code = runtime_code_at(snapshot->frames[i].address);
    qsort(snapshot->frames, snapshot->count, sizeof *snapshot->frames, compare_frames);
    return snapshot;
}

void running_loops_remember(void)
{
    first = take_snapshot();
}

/* Leaves the method's definition in `definition`. */
static const struct method *find_callee(const struct search *search, token callee,
                                        struct definition *definition)
{
    *definition = (struct definition){search->module, metadata_callee(search->metadata, callee)};
    if (definition->row)
        return method_known(*definition);
    struct method_names names;
    char name[DOTNET_NAME_MAX];
    if (!metadata_method_names(search->metadata, callee, &names))
        return NULL;
    dotnet_name_write(name, sizeof name, names.type, names.method);
    return method_named(name, definition);
}

static bool may_be_inlined(const struct search *search, struct definition definition,
                           struct il_body *body)
{
    if (!definition.row || !runtime_body(definition, body) || body->code_size > INLINED_SIZE_MAX)
        return false;
    bool is_near = definition.module == search->module;
    struct com_object *metadata = is_near ? search->metadata : metadata_open(definition.module);
    bool may = metadata && metadata_method_facts(metadata, definition.row).may_be_inlined;
    if (metadata && !is_near)
        com_release(metadata);
    return may;
}

/* A chosen method that the code from `next` up to `end` may have inlined, or NULL. */
static const struct method *find_inlined(struct search *search, const struct il_body *body,
                                         struct il_instruction next, uint32_t end, int depth)
{
    while (next.end < end && search->calls_left && il_next(body, &next)) {
        token callee = il_callee(body, &next);
        if (!callee)
            continue;
        search->calls_left--;
        struct definition definition;
        const struct method *method = find_callee(search, callee, &definition);
        struct il_body inner;
        if (!may_be_inlined(search, definition, &inner))
            continue;
        if (method && !method->is_omitted && (search->is_optimized || !method->has_run))
            return method;
        if (!method && depth < INLINED_DEPTH_MAX &&
            (method = find_inlined(search, &inner, (struct il_instruction){0}, inner.code_size,
                                   depth + 1)))
            return method;
    }
    return NULL;
}

static const struct method *find_in_loops(struct search *search, const struct il_body *body)
{
    const struct method *found = NULL;
    for (struct il_instruction next = {0}; !found && il_next(body, &next);) {
        int64_t target = il_target_count(body, &next) ? il_target(body, &next, 0) : -1;
        if (target >= 0 && target < next.start)
            found = find_inlined(search, body, (struct il_instruction){.end = (uint32_t)target},
                                 next.start, 1);
    }
    return found;
}

static void examine(struct running_code code)
{
    struct definition definition;
    struct il_body body;
    if (!runtime_definition(code.function, &definition) || !runtime_body(definition, &body))
        return;
    struct search search = {definition.module, metadata_open(definition.module),
                            runtime_has_tiers(code), CALLS_MAX};
    if (!search.metadata)
        return;
    const struct method *inlined = find_in_loops(&search, &body);
    com_release(search.metadata);
    char caller[DOTNET_NAME_MAX];
    if (!inlined || !method_write_name(definition, caller))
        return;
    char both[2 * DOTNET_NAME_MAX];
    struct bounded_text text = {both, 0, sizeof both};
    bounded_add(&text, inlined->name);
    bounded_add(&text, " in ");
    bounded_add(&text, caller);
    tracer.omit(OMITTED_IN_RUNNING_LOOP, both);
}

void running_loops_report(void)
{
    struct snapshot *last = first ? take_snapshot() : NULL;
    clr_function examined = 0;
    for (size_t i = 0; last && i < last->count; i++) {
        const struct running_frame *frame = &last->frames[i];
        if (frame->code.function && frame->code.function != examined &&
            bsearch(frame, first->frames, first->count, sizeof *frame, compare_frames)) {
            examined = frame->code.function;
            examine(frame->code);
        }
    }
    free(last);
    free(first);
    first = NULL;
}
