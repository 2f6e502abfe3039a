#include "resolve/offline/late_names.h"

#include "base/system.h"
#include "disassembly/binary_code.h"
#include "profile/unnamed.h"
#include "resolve/offline/file_finder.h"
#include "runtimes/runtime.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/debuginfod.h"

struct late_module {
    VECTOR(frame_id) frames;
    bool has_lines;
    bool is_interpreter; /* whose own frames stood in for its native ones */
};

struct renamer {
    struct profile *profile;
    struct binary_code *code;
    struct native_context context;
    bool is_traced;
};

/* Kept code belongs to a function, and the file's own has lines and names for what it calls. */
static void move_code(const struct renamer *renamer, const struct frame *frame,
                      struct kept_code code)
{
    if (kept_code_of_frame(renamer->profile, frame))
        return;
    CLEANUP(code_draft_free) struct code_draft draft = {0};
    if (binary_code_read(renamer->code, frame->address, KEPT_FUNCTION_SIZE_MAX, &draft) &&
        draft.code.start == code.start && draft.code.size <= code.size &&
        memcmp(draft.code.bytes, code.bytes, draft.code.size) == 0)
        code = draft.code;
    code.module = frame->module;
    code.function = frame->locations[0].function;
    profile_add_kept_code(renamer->profile, &code);
}

/* It keeps its place among the named frames. */
static void replace_name(struct profile *profile, frame_id id, const struct location *locations,
                         uint32_t count)
{
    profile->frames.items[id].location_count = 0;
    profile_name_frame(profile, id, locations, count);
    profile->named_frames.count--;
}

static bool rename_frame(const struct renamer *renamer, frame_id id)
{
    struct profile *profile = renamer->profile;
    const struct frame *frame = &profile->frames.items[id];
    const char *offset = address_in_name(function_of_frame(profile, id)->bare_name);
    uint64_t start = offset ? strtoull(offset + 1, NULL, 16) : 0;
    struct symbols *symbols = binary_code_symbols(renamer->code);
    struct source_frame sources[SOURCE_FRAMES_MAX];
    size_t count = 1;
    /* A traced frame is a whole function, and its address may be in one that it was inlined into.
     */
    if (renamer->is_traced && !offset)
        return false;
    if (renamer->is_traced)
        sources[0] = symbols_look_up_function(symbols, start, start);
    else
        count = symbols_look_up(symbols,
                                frame->flags & FRAME_INTERRUPTED
                                    ? binary_code_cause(renamer->code, frame->address)
                                    : frame->address,
                                start, sources);
    if (symbols_shortfall(symbols))
        profile_add_note(profile, "%s %s", profile->modules.items[frame->module].name,
                         symbols_shortfall(symbols));
    /* A named one may have its name from elsewhere, as from a Python module's tables. */
    if (!sources->function.name || (!offset && !symbols_has_lines(symbols)))
        return false;
    struct location locations[SOURCE_FRAMES_MAX];
    for (size_t i = 0; i < count; i++)
        locations[i] = location_of_source(profile, frame, &sources[i], renamer->context);
    const struct kept_code *code = kept_code_of_frame(profile, frame);
    replace_name(profile, id, locations, (uint32_t)count);
    if (code)
        move_code(renamer, frame, *code);
    return true;
}

/* A debug file has all the names, even without its binary. */
static struct binary *find_file(const struct file_finder *finder, struct profile *profile,
                                module_id id)
{
    const struct module *module = &profile->modules.items[id];
    /* The address tells which of the kernel's vDSOs to compare the build id with. */
    struct memory_mapping mapping = {
        .start = UINTPTR_MAX, .path = module->path, .build_id = module->build_id};
    struct binary *file = file_finder_open(finder, &mapping, NULL)
                              ?: debug_file_of_build(module->build_id, module->path);
    const char *fault = debuginfod_take_fault();
    if (fault)
        profile_add_note(profile, "%s %s", module->name, fault);
    return file;
}

static const struct runtime *interpreter_among(const struct profile *profile)
{
    for (size_t i = 0; runtimes[i]; i++)
        vector_for_each (function, &profile->functions)
            if (runtimes[i]->interpreter && function->kind == runtimes[i]->kind)
                return runtimes[i];
    return NULL;
}

static struct late_module *sort_frames(const struct profile *profile, frame_id first)
{
    struct late_module *modules = allocate(profile->modules.count, sizeof *modules);
    for (frame_id id = first; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        const struct module *module = &profile->modules.items[frame->module];
        if (frame->kind != CODE_NATIVE || !*module->build_id || module->variant)
            continue;
        struct late_module *late = &modules[frame->module];
        enum function_role role = function_of_frame(profile, id)->role;
        late->has_lines |= frame->locations[0].line != 0;
        late->is_interpreter |= role_is_machinery(role) && role != ROLE_GLUE;
        vector_push(&late->frames, id);
    }
    return modules;
}

bool name_frames_again(struct profile *profile, frame_id first, const char *symfs, bool *is_of_use,
                       struct error *error)
{
    static const struct provenance unknown;
    struct file_finder *finder = file_finder_new(&unknown, symfs, error);
    if (!finder)
        return false;
    const struct runtime *interpreter = interpreter_among(profile);
    struct renamer renamer = {.profile = profile};
    vector_for_each (type, &profile->types)
        renamer.is_traced |= (type->attributes & TYPE_COUNTED) != 0;
    size_t count = profile->modules.count;
    AUTO_FREE struct late_module *modules = sort_frames(profile, first);
    for (module_id id = 0; id < count; id++) {
        struct late_module *late = &modules[id];
        struct binary *binary =
            late->frames.count && !late->has_lines ? find_file(finder, profile, id) : NULL;
        renamer.code = binary ? binary_code_new(binary) : NULL;
        renamer.context =
            (struct native_context){interpreter != NULL, late->is_interpreter ? interpreter : NULL};
        for (size_t i = 0; binary && i < late->frames.count; i++)
            *is_of_use |= rename_frame(&renamer, late->frames.items[i]);
        binary_code_free(renamer.code);
        binary_release(binary);
        vector_free(&late->frames);
    }
    file_finder_free(finder);
    return true;
}
