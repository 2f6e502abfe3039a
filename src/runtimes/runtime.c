#include "runtimes/runtime.h"

#include "runtimes/image.h"
#include "symbols/names.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {
    &python_runtime, &dotnet_runtime, &node_runtime, &jvm_runtime, &go_runtime,
};

const struct runtime *runtime_mapped_by(const char *path)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->is_mapped_by && runtimes[i]->is_mapped_by(path))
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_in_image(struct binary *binary, void **state)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (runtimes[i]->open_image && (*state = runtimes[i]->open_image(binary)))
            return runtimes[i];
    return NULL;
}

void jit_name_read(const struct runtime *runtime, const char *listed, struct jit_name *name)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        const struct runtime *row = runtimes[i];
        *name = (struct jit_name){.kind = row->kind};
        if ((!runtime || row == runtime) && row->read_name && row->read_name(listed, name) &&
            name->name.size)
            return;
        jit_name_free(name);
    }
    *name = (struct jit_name){.kind = runtime ? runtime->kind : CODE_JIT};
    buffer_add_string(&name->name, listed);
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
        .name = name_bounded(&profile->strings, buffer_text(&name->name)),
        .file = buffer_text(&name->file),
        .line = name->line,
        .signature = buffer_text(&name->signature),
        .variant = buffer_text(&name->variant)};
}
