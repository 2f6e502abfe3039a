#include "coreclr/methods.h"

#include "coreclr/tracer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct compiled {
    struct compiled *next;
    clr_function function;
};

/* An async method or an iterator. Its body is compiled after it, and gets the same id. */
struct starter {
    struct starter *next;
    uint32_t id;
    char state_machine[];
};

struct module {
    struct module *next;
    clr_module id;
    bool is_watched;
    _Atomic bool has_had_look;
    struct method **methods; /* by row; NULL if not judged yet */
    size_t capacity;
    struct starter *starters;
    char path[RUNTIME_TEXT_MAX];
};

/* Never held while the runtime is asked anything, since that calls us with locks of its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static struct method untraced;
static char installation[RUNTIME_TEXT_MAX]; /* the folder with the shared frameworks, or "" */

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The first module, before any other thread runs, is System.Private.CoreLib. */
static void find_installation(const char *first_path)
{
    static bool has_looked;
    if (has_looked)
        return;
    has_looked = true;
    const char *shared = strstr(first_path, "/shared/Microsoft.NETCore.App/");
    if (shared)
        memcpy(installation, first_path, (size_t)(shared + 1 - first_path));
}

/*
 * The SDK is left out for `dotnet run`. Where an application brings its runtime, only names tell.
 */
static bool is_part_of_dotnet(const char *path)
{
    find_installation(path);
    if (*installation && has_prefix(path, installation)) {
        const char *rest = path + strlen(installation);
        return has_prefix(rest, "shared/") || has_prefix(rest, "sdk/") ||
               has_prefix(rest, "packs/");
    }
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return !*installation && (has_prefix(name, "System.") || has_prefix(name, "Microsoft."));
}

/* Without --only, the methods of the application are traced. */
static bool is_watched(const char *path)
{
    return (tracer_is_found() && tracer.are_chosen()) || !is_part_of_dotnet(path);
}

bool module_is_watched(clr_module module)
{
    char path[RUNTIME_TEXT_MAX];
    return !runtime_module_path(module, path) || is_watched(path);
}

/* With the lock. Gives the end of the list if the module is not in it. */
static struct module **find_module(clr_module id)
{
    struct module **link = &modules;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

/* With the lock. Hooks may still use its methods. */
static void remove_module(struct module **link)
{
    struct module *module = *link;
    *link = module->next;
    while (module->starters) {
        struct starter *starter = module->starters;
        module->starters = starter->next;
        free(starter);
    }
    free(module->methods);
    free(module);
}

void module_forget(clr_module id)
{
    pthread_mutex_lock(&lock);
    struct module **link = find_module(id);
    if (*link)
        remove_module(link);
    pthread_mutex_unlock(&lock);
}

void methods_forget_all(void)
{
    pthread_mutex_lock(&lock);
    while (modules) {
        for (size_t row = 0; row < modules->capacity; row++)
            if (modules->methods[row] != &untraced)
                free(modules->methods[row]);
        remove_module(&modules);
    }
    pthread_mutex_unlock(&lock);
}

static struct module *module_of(clr_module id)
{
    pthread_mutex_lock(&lock);
    struct module *known = *find_module(id);
    pthread_mutex_unlock(&lock);
    struct module *added = known ? NULL : calloc(1, sizeof *added);
    if (!added)
        return known;
    added->id = id;
    added->is_watched = runtime_module_path(id, added->path) && is_watched(added->path);
    pthread_mutex_lock(&lock);
    struct module **link = find_module(id);
    if (*link)
        free(added);
    else
        *link = added;
    known = *link;
    pthread_mutex_unlock(&lock);
    return known;
}

bool module_take_first_look(clr_module id)
{
    struct module *module = module_of(id);
    return module && module->is_watched && !atomic_exchange(&module->has_had_look, true);
}

static void add_starter(struct module *module, uint32_t id, const char *state_machine)
{
    size_t size = strlen(state_machine) + 1;
    struct starter *starter = malloc(sizeof *starter + size);
    if (!starter)
        return;
    memcpy(starter->state_machine, state_machine, size);
    starter->id = id;
    pthread_mutex_lock(&lock);
    starter->next = module->starters;
    module->starters = starter;
    pthread_mutex_unlock(&lock);
}

static uint32_t id_of_starter(const struct module *module, const char *state_machine)
{
    pthread_mutex_lock(&lock);
    const struct starter *starter = module->starters;
    while (starter && strcmp(starter->state_machine, state_machine) != 0)
        starter = starter->next;
    uint32_t id = starter ? starter->id : 0;
    pthread_mutex_unlock(&lock);
    return id;
}

/* Too large for the stack of a thread that is compiling. */
struct naming {
    struct method_names names;
    char parameters[2 * RUNTIME_TEXT_MAX], state_machine[RUNTIME_TEXT_MAX];
    char signature[DOTNET_NAME_MAX], variant[DOTNET_NAME_MAX];
    char text[3 * DOTNET_NAME_MAX];
};

/* `naming` has the names, and the text so far. The log needs no ids. */
static struct method *define(struct module *module, struct naming *naming)
{
    const struct method_names *names = &naming->names;
    bool is_body =
        dotnet_variant_write(naming->variant, DOTNET_NAME_MAX, names->type, names->method);
    dotnet_signature_reduce(naming->signature, DOTNET_NAME_MAX, is_body ? "" : naming->parameters);
    size_t length = strlen(naming->text);
    char *end = stpcpy(stpcpy(naming->text + length, CALLS_NAME_SEPARATOR), naming->signature);
    stpcpy(stpcpy(end, CALLS_NAME_SEPARATOR), naming->variant);
    uint32_t id = is_body ? id_of_starter(module, names->type) : 0;
    if (!id)
        id = tracer_is_found() ? tracer.define(HOOK_DOTNET, naming->text, module->path, 0) : 1;
    struct method *method = id ? calloc(1, sizeof *method + length + 1) : NULL;
    if (!method)
        return &untraced;
    if (*naming->state_machine)
        add_starter(module, id, naming->state_machine);
    method->id = id;
    method->resumes = is_body;
    memcpy(method->name, naming->text, length);
    return method;
}

static bool is_wanted(const struct module *module, uint32_t row, struct com_object *metadata,
                      struct naming *naming)
{
    struct method_names *names = &naming->names;
    /* "<Main>" only waits for an async Main, and would pass for a second call of it. */
    if (!metadata_method_names(metadata, METHOD_TABLE | row, names) ||
        strcmp(names->method, "<Main>") == 0)
        return false;
    dotnet_name_write(naming->text, DOTNET_NAME_MAX, names->type, names->method);
    return !tracer_is_found() || tracer.are_wanted(naming->text, module->path);
}

static struct method *judge(struct module *module, uint32_t row, struct com_object *metadata)
{
    struct naming *naming = malloc(sizeof *naming);
    struct method *method = &untraced;
    if (naming && is_wanted(module, row, metadata, naming)) {
        metadata_parameters(metadata, row, naming->parameters, sizeof naming->parameters);
        metadata_state_machine(metadata, row, naming->state_machine);
        method = define(module, naming);
    }
    free(naming);
    return method;
}

/* With the lock. */
static bool make_room(struct module *module, uint32_t row)
{
    if (row < module->capacity)
        return true;
    size_t capacity = 2 * (size_t)row;
    struct method **methods = realloc(module->methods, capacity * sizeof(struct method *));
    if (!methods)
        return false;
    for (size_t i = module->capacity; i < capacity; i++)
        methods[i] = NULL;
    module->methods = methods;
    module->capacity = capacity;
    return true;
}

/* The verdict that stands. If there is none yet, that is `proposed`, which may be NULL. */
static struct method *settle(struct module *module, uint32_t row, struct method *proposed)
{
    pthread_mutex_lock(&lock);
    struct method *method = &untraced;
    if (make_room(module, row)) {
        if (!module->methods[row])
            module->methods[row] = proposed;
        method = module->methods[row];
    }
    pthread_mutex_unlock(&lock);
    if (proposed != method && proposed != &untraced)
        free(proposed);
    return method;
}

static struct method *if_traced(struct method *method)
{
    return method == &untraced ? NULL : method;
}

struct method *method_of(clr_function function)
{
    struct definition definition;
    struct module *module =
        runtime_definition(function, &definition) ? module_of(definition.module) : NULL;
    if (!module || !module->is_watched)
        return NULL;
    struct method *method = settle(module, definition.row, NULL);
    struct com_object *metadata = method ? NULL : metadata_open_own(definition.module);
    if (metadata) {
        method = settle(module, definition.row, judge(module, definition.row, metadata));
        com_release(metadata);
    }
    return if_traced(method);
}

/* Most methods of a process are not wanted, and need no room. */
struct method *method_judge(struct definition definition, struct com_object *metadata)
{
    struct module *module = module_of(definition.module);
    struct method *method = module ? if_traced(judge(module, definition.row, metadata)) : NULL;
    return method ? if_traced(settle(module, definition.row, method)) : NULL;
}

struct method *method_known(struct definition definition)
{
    pthread_mutex_lock(&lock);
    const struct module *module = *find_module(definition.module);
    struct method *method =
        module && definition.row < module->capacity ? module->methods[definition.row] : NULL;
    pthread_mutex_unlock(&lock);
    return if_traced(method);
}

struct method *method_named(const char *name, struct definition *definition)
{
    struct method *found = NULL;
    pthread_mutex_lock(&lock);
    for (const struct module *module = modules; module && !found; module = module->next) {
        for (uint32_t row = 0; row < module->capacity && !found; row++) {
            struct method *method = if_traced(module->methods[row]);
            if (method && strcmp(method->name, name) == 0) {
                found = method;
                *definition = (struct definition){module->id, row};
            }
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool method_write_name(struct definition definition, char name[DOTNET_NAME_MAX])
{
    struct com_object *metadata = metadata_open(definition.module);
    if (!metadata)
        return false;
    struct method_names names;
    bool is_named = metadata_method_names(metadata, METHOD_TABLE | definition.row, &names);
    com_release(metadata);
    if (is_named)
        dotnet_name_write(name, DOTNET_NAME_MAX, names.type, names.method);
    return is_named;
}

void method_omit(struct method *method, enum calls_omission reason)
{
    if (method && !atomic_exchange(&method->is_omitted, true))
        tracer.omit(reason, method->name);
}

bool method_is_compiled_again(struct method *method, clr_function function)
{
    pthread_mutex_lock(&lock);
    const struct compiled *known = method->compiled;
    while (known && known->function != function)
        known = known->next;
    struct compiled *added = known ? NULL : malloc(sizeof *added);
    if (added) {
        *added = (struct compiled){method->compiled, function};
        method->compiled = added;
    }
    pthread_mutex_unlock(&lock);
    return known;
}
