#include "runtimes/runtime.h"

#include "base/system.h"
#include "profile/level.h"
#include "profile/namesakes.h"
#include "symbols/elf/sections.h"
#include "symbols/names.h"

#include <fcntl.h>
#include <fnmatch.h>

extern const struct runtime python_runtime, dotnet_runtime, node_runtime, jvm_runtime, go_runtime;

const struct runtime *const runtimes[RUNTIMES_MAX + 1] = {
    &python_runtime, &dotnet_runtime, &node_runtime, &jvm_runtime, &go_runtime, NULL,
};

size_t runtime_position(const struct runtime *runtime)
{
    size_t position = 0;
    while (runtimes[position] != runtime)
        position++;
    return position;
}

const struct runtime *runtime_mapped_by(const char *path)
{
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->is_mapped_by && runtimes[i]->is_mapped_by(path))
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_in_image(struct binary *binary, void **state)
{
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->open_image && (*state = runtimes[i]->open_image(binary)))
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_of_source_file(const char *path)
{
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->is_source_file && runtimes[i]->is_source_file(path))
            return runtimes[i];
    return NULL;
}

struct interpreter *interpreter_in_binary(struct binary *binary)
{
    struct interpreter *found = NULL;
    for (size_t i = 0; runtimes[i] && !found; i++)
        found = runtimes[i]->interpreter ? runtimes[i]->interpreter->find(binary) : NULL;
    return found;
}

bool runtime_allocates_for_itself(const struct profile *profile, stack_id stack)
{
    const char *name = "";
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        name = profile->modules.items[frame->module].name;
        if (!is_c_library(name) && !starts_with(name, "libstdc++."))
            break;
    }
    for (size_t i = 0; runtimes[i]; i++)
        for (const char *const *glob = runtimes[i]->own_files; glob && *glob; glob++)
            if (fnmatch(*glob, name, 0) == 0)
                return true;
    return false;
}

bool program_suggests_interpreter(const char *path)
{
    struct binary *binary = binary_new(open(path, O_RDONLY | O_CLOEXEC), path, NULL);
    if (!binary)
        return false;
    AUTO_FREE struct interpreter *own = interpreter_in_binary(binary);
    Elf *elf = elf_open(binary->descriptor);
    bool is_linked = false;
    for (struct cursor names = section_bytes(section_named(elf, ".dynstr"));
         cursor_remaining(&names) && !is_linked;) {
        const char *name = cursor_string(&names);
        is_linked = starts_with(name, "lib") && word_suggests_interpreter(name);
    }
    elf_end(elf);
    binary_release(binary);
    return own || is_linked;
}

bool word_suggests_interpreter(const char *word)
{
    for (size_t i = 0; runtimes[i]; i++) {
        const struct interpreter_row *row = runtimes[i]->interpreter;
        for (size_t hint = 0; row && hint < COUNT_OF(row->command_hints); hint++)
            if (row->command_hints[hint] && strstr(word, row->command_hints[hint]))
                return true;
    }
    return false;
}

bool program_has_two_stacks(const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(elf_end_indirect) Elf *elf = file >= 0 ? elf_open(file) : NULL;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const char *name = section_describe(elf, section, &(GElf_Shdr){0});
        for (size_t i = 0; runtimes[i]; i++)
            if (runtimes[i]->two_stacks_section &&
                strcmp(name, runtimes[i]->two_stacks_section) == 0)
                return true;
    }
    return false;
}

enum code_kind source_file_kind(const char *path)
{
    const struct runtime *runtime = runtime_of_source_file(path);
    return runtime ? runtime->kind : CODE_NATIVE;
}

static char *name_in_source(const char *symbol, const char *module)
{
    char *name = NULL;
    for (size_t i = 0; runtimes[i] && !name; i++)
        name = runtimes[i]->name_in_source ? runtimes[i]->name_in_source(symbol, module) : NULL;
    return name;
}

static enum function_role role_of(const char *name, enum function_role in_file,
                                  struct native_context context)
{
    AUTO_FREE char *first = name ? first_of_shared_names(name) : NULL;
    enum function_role role = ROLE_ORDINARY;
    for (size_t i = 0; runtimes[i] && role == ROLE_ORDINARY; i++)
        if (runtimes[i]->role_of && (!context.interpreter || context.interpreter == runtimes[i]))
            role = runtimes[i]->role_of(first ?: name, context);
    return role == ROLE_ORDINARY && context.has_interpreted_frames ? in_file : role;
}

function_id runtimes_add_function(struct profile *profile, struct function function,
                                  uint64_t address, struct native_context context)
{
    const char *symbol = function.name;
    if (!symbol)
        return profile_add_unnamed_function(profile, function.kind, function.module, address,
                                            role_of(NULL, function.role, context));
    AUTO_FREE char *name = name_in_source(symbol, profile->modules.items[function.module].name);
    function.name = name ?: symbol;
    /* Finding the role takes longer than all the rest, and a function has many frames. */
    size_t known = profile->functions.count;
    function_id id = profile_add_function(profile, &function);
    if (id >= known)
        profile->functions.items[id].role = role_of(symbol, function.role, context);
    return id;
}

struct location location_of_source(struct profile *profile, const struct frame *place,
                                   const struct source_frame *source, struct native_context context)
{
    struct function function = source->function;
    function.kind = place->kind;
    function.module = place->module;
    function.from_debug_info = true;
    return (struct location){runtimes_add_function(profile, function, place->address, context),
                             source->line, source->file};
}

static bool read_name_as(const struct runtime *runtime, const char *listed, struct jit_name *name)
{
    if (!runtime->read_name)
        return false;
    *name = (struct jit_name){.kind = runtime->kind};
    if (runtime->read_name(listed, name) && name->name.size)
        return true;
    jit_name_free(name);
    return false;
}

void jit_name_read(const struct runtime *runtime, const char *listed, struct jit_name *name)
{
    for (size_t i = 0; runtimes[i]; i++)
        if ((!runtime || runtimes[i] == runtime) && read_name_as(runtimes[i], listed, name))
            return;
    *name = (struct jit_name){.kind = runtime ? runtime->kind : CODE_JIT};
    buffer_add_string(&name->name, listed);
}

function_id runtimes_add_printed_jit_function(struct profile *profile, const char *printed)
{
    CLEANUP(jit_name_free) struct jit_name name = {0};
    for (size_t i = 0; runtimes[i]; i++) {
        if (runtimes[i]->keeps_printed_names || !read_name_as(runtimes[i], printed, &name))
            continue;
        struct function function = jit_name_function(&name, profile);
        return profile_add_function(profile, &function);
    }
    return 0;
}

void jit_name_free(struct jit_name *name)
{
    buffer_free(&name->name);
    buffer_free(&name->module);
    buffer_free(&name->file);
    buffer_free(&name->signature);
    buffer_free(&name->variant);
}

struct function jit_name_function(struct jit_name *name, struct profile *profile)
{
    const char *module = name->module.size ? buffer_text(&name->module) : GENERATED_MODULE_NAME;
    return (struct function){
        .kind = name->kind,
        .module = name->is_trampoline ? 0 : profile_add_module(profile, module, NULL),
        .name = name_bounded(profile->strings, buffer_text(&name->name)),
        .file = buffer_text(&name->file),
        .line = name->line,
        .signature = buffer_text(&name->signature),
        .variant = buffer_text(&name->variant)};
}
