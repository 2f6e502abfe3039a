#include "profile/namesakes.h"

#include "base/hash.h"
#include "base/system.h"
#include "profile/level.h"
#include "profile/package.h"

enum {
    FOLDERS_MAX = 8, /* paths that agree in more than these are shown whole */
    DIFFERENT = 1,   /* no hash that note() stores */
};

/* Of namesakes in different modules, one that outranks all the others needs no origin. */
enum rank {
    RANK_KERNEL,
    RANK_INTERPRETER,
    RANK_C_LIBRARY,      /* with its loader and the vDSO, which have copies or halves of its code */
    RANK_PYTHON_LIBRARY, /* the standard one, and installed packages */
    RANK_PYTHON_STRING,  /* what exec() or -c was given, which has no file */
    RANK_ORDINARY,
};

/* Do the functions of a group differ in this? */
enum question {
    ASK_ORIGIN,
    ASK_RANK,
    ASK_RANK_IN_CAPTION,
    ASK_SIGNATURE,
    ASK_FILE,
    ASK_LINE,
    ASK_VARIANT,
    ASK_METHOD,
    ASK_BODY,
};

/* What can tell a function from its namesakes. The strings are the registry's. */
struct traits {
    const char *origin, *file, *signature, *variant;
    uint32_t line;
    enum code_kind kind;
    enum rank rank;
    bool in_program; /* and not in a library, so no namesake in another program shares a stack */
};

/* The functions of one bare name. Nearly always there is only one, and nothing is noted for it. */
struct name_group {
    uint64_t key;
    struct traits first;
    bool has_others;
    uint64_t plain_home; /* home_of() those that have been named without their origin, or 0 */
};

void namesakes_free(struct namesakes *namesakes)
{
    vector_free(&namesakes->groups);
    map_free(&namesakes->group_of_name);
    map_free(&namesakes->answers);
    map_free(&namesakes->path_of_build);
    string_pool_free(&namesakes->strings);
    *namesakes = (struct namesakes){0};
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static enum rank rank_of(const struct function *function, const struct module *module)
{
    if (function->kind == CODE_KERNEL)
        return RANK_KERNEL;
    if (role_is_machinery(function->role))
        return RANK_INTERPRETER;
    if (is_python_library(function))
        return RANK_PYTHON_LIBRARY;
    if (function->kind == CODE_PYTHON && strcmp(function->file, "<string>") == 0)
        return RANK_PYTHON_STRING;
    return is_c_library(module->name) ? RANK_C_LIBRARY : RANK_ORDINARY;
}

/* Most of a function's texts are empty. */
static const char *intern(struct namesakes *namesakes, const char *text)
{
    static const char empty[] = "";
    return *text ? string_pool_intern(&namesakes->strings, text) : empty;
}

/* Copies of one build are one module, wherever they lie. */
static const char *origin_of(struct namesakes *namesakes, const struct profile *profile,
                             const struct function *function)
{
    const char *path = function_origin(profile, function);
    const char *origin = intern(namesakes, strcmp(path, "[unknown]") == 0 ? "" : path);
    const char *build_id = profile->modules.items[function->module].build_id;
    if (!*build_id || code_is_interpreted(function->kind))
        return origin;
    union map_value *first = map_insert(&namesakes->path_of_build, hash_text(build_id));
    if (!first->pointer)
        first->pointer = (void *)origin;
    return first->pointer;
}

/* The lambdas and local functions of .NET's overloads read better by their lines. */
static bool has_made_up_name(const struct function *function)
{
    return function->kind == CODE_DOTNET && strchr(function->variant, '<');
}

static struct traits traits_of(struct namesakes *namesakes, const struct profile *profile,
                               const struct function *function)
{
    const struct module *module = &profile->modules.items[function->module];
    /* Without a line, the file is only that of some line of the function. */
    return (struct traits){
        .origin = origin_of(namesakes, profile, function),
        .file = intern(namesakes, function->line ? function->file : ""),
        .signature = intern(namesakes, function->signature),
        .variant = intern(namesakes, function->variant),
        .line = has_made_up_name(function) ? function->line : identifying_line(function),
        .kind = function->kind,
        .rank = rank_of(function, module),
        .in_program =
            function->kind == CODE_NATIVE && !strstr(module->name, ".so") && module->name[0] != '[',
    };
}

static bool same_traits(const struct traits *a, const struct traits *b)
{
    return a->origin == b->origin && a->file == b->file && a->signature == b->signature &&
           a->variant == b->variant && a->line == b->line && a->kind == b->kind &&
           a->rank == b->rank;
}

static uint64_t narrow(uint64_t scope, const char *interned)
{
    return hash_mix(scope, (uintptr_t)interned);
}

static uint64_t key_of(uint64_t scope, enum question question, uint64_t detail)
{
    return hash_mix(hash_mix(scope, question), detail);
}

/* Keeps a question's first answer, until a function gives another. */
static void note(struct namesakes *namesakes, uint64_t key, uint64_t answer)
{
    union map_value *known = map_insert(&namesakes->answers, key);
    answer = hash_mix(0, answer) | 2;
    known->number = known->number && known->number != answer ? DIFFERENT : answer;
}

static bool differ(const struct namesakes *namesakes, uint64_t key)
{
    const union map_value *known = map_find(&namesakes->answers, key);
    return known && known->number == DIFFERENT;
}

/* The ending of a path that has one more folder than `ending`, which may be the path's end. */
static const char *longer_ending(const char *path, const char *ending)
{
    const char *slash = ending > path + 1 ? memrchr(path, '/', (size_t)(ending - 1 - path)) : NULL;
    return slash ? slash + 1 : path;
}

static void note_path(struct namesakes *namesakes, uint64_t scope, enum question question,
                      const char *path)
{
    const char *ending = path + strlen(path);
    for (int i = 0; i <= FOLDERS_MAX; i++, ending = longer_ending(path, ending)) {
        note(namesakes, key_of(scope, question, hash_text(ending)), (uintptr_t)path);
        if (ending == path)
            return;
    }
}

/* The shortest ending that no other path of the scope has. It is "" if there is no other. */
static const char *telling_ending(const struct namesakes *namesakes, uint64_t scope,
                                  enum question question, const char *path)
{
    const char *ending = path + strlen(path);
    for (int i = 0; i <= FOLDERS_MAX && ending > path; i++, ending = longer_ending(path, ending))
        if (!differ(namesakes, key_of(scope, question, hash_text(ending))))
            return ending;
    return path;
}

/* A caption shows these three apart by itself. */
static uint64_t caption_scope(uint64_t group, enum code_kind kind)
{
    return hash_mix(group, kind == CODE_KERNEL || code_is_interpreted(kind) ? kind : CODE_NATIVE);
}

/* The state machine that runs the body of a .NET method is listed without the parameters. */
static bool is_method_body(const struct traits *traits)
{
    return !*traits->signature && *traits->variant;
}

/* Each scope holds the functions that the questions before it have not told apart. */
struct scopes {
    uint64_t origin, signature, file, line;
};

static struct scopes scopes_of(uint64_t group, const struct traits *traits)
{
    struct scopes scopes = {.origin = narrow(group, traits->origin)};
    scopes.signature = narrow(scopes.origin, traits->signature);
    scopes.file = narrow(scopes.signature, traits->file);
    scopes.line = hash_mix(scopes.file, traits->line);
    return scopes;
}

static uint64_t home_of(const struct traits *traits)
{
    return traits->rank == RANK_C_LIBRARY ? 1 : (uintptr_t)traits->origin;
}

static void note_traits(struct namesakes *namesakes, uint64_t group, const struct traits *traits)
{
    if (*traits->origin)
        note_path(namesakes, group, ASK_ORIGIN, traits->origin);
    for (enum rank rank = 0; *traits->origin && rank <= traits->rank; rank++) {
        note(namesakes, key_of(group, ASK_RANK, rank), home_of(traits));
        note(namesakes, key_of(caption_scope(group, traits->kind), ASK_RANK_IN_CAPTION, rank),
             traits->in_program ? 0 : home_of(traits));
    }
    struct scopes scopes = scopes_of(group, traits);
    note(namesakes, key_of(scopes.origin, ASK_SIGNATURE, 0), (uintptr_t)traits->signature);
    if (*traits->file)
        note_path(namesakes, scopes.signature, ASK_FILE, traits->file);
    if (traits->line)
        note(namesakes, key_of(scopes.file, ASK_LINE, 0), traits->line);
    note(namesakes, key_of(scopes.line, ASK_VARIANT, 0), (uintptr_t)traits->variant);
    /* For a function whose file is not known, only its variant tells it from the others. */
    note(namesakes, key_of(scopes.signature, ASK_VARIANT, 0),
         *traits->file ? 0 : (uintptr_t)traits->variant);
    if (traits->kind == CODE_DOTNET)
        note(namesakes, key_of(scopes.origin, is_method_body(traits) ? ASK_BODY : ASK_METHOD, 0),
             narrow((uintptr_t)traits->signature, traits->variant));
}

/*
 * Names in brackets stand for no function: a gap, a wait, code without a name. Every program's
 * _start, and the loader's, is only where a stack begins.
 */
static bool has_own_name(const struct function *function)
{
    const char *name = function->bare_name;
    return *name && !(*name == '[' && ends_with(name, "]")) && strcmp(name, "_start") != 0;
}

/* There is always the program's own, even if no sample has shown it yet. */
static bool is_imported_module(const struct function *function, const struct traits *traits)
{
    return traits->rank == RANK_PYTHON_LIBRARY && strcmp(function->bare_name, "<module>") == 0;
}

void namesakes_meet(struct namesakes *namesakes, const struct profile *profile,
                    const struct function *function)
{
    if (!has_own_name(function))
        return;
    struct traits traits = traits_of(namesakes, profile, function);
    uint64_t key = hash_text(function->bare_name);
    uint32_t position = map_position(&namesakes->group_of_name, key);
    if (position == namesakes->groups.count)
        vector_push(&namesakes->groups, (struct name_group){.key = key, .first = traits});
    struct name_group *group = &namesakes->groups.items[position];
    if (same_traits(&group->first, &traits) && !is_imported_module(function, &traits))
        return;
    if (!group->has_others)
        note_traits(namesakes, key, &group->first);
    group->has_others = true;
    note_traits(namesakes, key, &traits);
}

static struct name_group *group_of(const struct namesakes *namesakes,
                                   const struct function *function)
{
    const union map_value *position =
        map_find(&namesakes->group_of_name, hash_text(function->bare_name));
    return position ? &namesakes->groups.items[position->number] : NULL;
}

/* With no overload in sight, an async method or an iterator and its body are one function. */
static bool is_one_method(const struct namesakes *namesakes, const struct name_group *group,
                          const struct traits *traits)
{
    uint64_t scope = narrow(group->key, traits->origin);
    return traits->kind == CODE_DOTNET && traits->origin == group->first.origin &&
           !differ(namesakes, key_of(scope, ASK_METHOD, 0)) &&
           !differ(namesakes, key_of(scope, ASK_BODY, 0));
}

static void add_qualifiers(const struct namesakes *namesakes, const struct name_group *group,
                           const struct traits *traits, struct buffer *name)
{
    if (is_one_method(namesakes, group, traits))
        return;
    struct scopes scopes = scopes_of(group->key, traits);
    bool needs_variant =
        differ(namesakes, key_of(*traits->file ? scopes.line : scopes.signature, ASK_VARIANT, 0));
    if (differ(namesakes, key_of(scopes.origin, ASK_SIGNATURE, 0))) {
        buffer_add_string(name, traits->signature);
        needs_variant |= !*traits->signature && !*traits->file;
    }
    bool needs_column = needs_variant && traits->variant[0] == ':';
    if (traits->line && (needs_column || differ(namesakes, key_of(scopes.file, ASK_LINE, 0))))
        buffer_printf(name, ":%u", traits->line);
    if (needs_variant)
        buffer_add_string(name, traits->variant);
    const char *file = telling_ending(namesakes, scopes.signature, ASK_FILE, traits->file);
    if (*file)
        buffer_printf(name, " (%s)", file);
}

void namesakes_spell(struct namesakes *namesakes, const struct profile *profile,
                     const struct function *function, struct buffer *name)
{
    const struct name_group *group = group_of(namesakes, function);
    buffer_add_string(name, function->bare_name);
    if (!group || !group->has_others)
        return;
    struct traits traits = traits_of(namesakes, profile, function);
    add_qualifiers(namesakes, group, &traits, name);
}

static void set_origin(struct namesakes *namesakes, struct name_group *group,
                       const struct traits *traits, struct profile *profile,
                       struct function *function)
{
    if (!*traits->origin)
        return;
    const char *ending = telling_ending(namesakes, group->key, ASK_ORIGIN, traits->origin);
    bool is_taken = group->plain_home && group->plain_home != home_of(traits);
    if (is_imported_module(function, traits)) {
        ending = *ending ? ending : base_name(traits->origin);
    } else if (!is_taken && !differ(namesakes, key_of(group->key, ASK_RANK, traits->rank))) {
        group->plain_home = home_of(traits);
        ending = "";
    }
    function->origin = string_pool_intern(profile->strings, ending);
    function->caption_needs_origin =
        *ending && differ(namesakes, key_of(caption_scope(group->key, traits->kind),
                                            ASK_RANK_IN_CAPTION, traits->rank));
}

static void name_function(struct namesakes *namesakes, struct profile *profile,
                          struct function *function)
{
    struct name_group *group = group_of(namesakes, function);
    if (group && !group->has_others && *group->first.origin)
        group->plain_home = home_of(&group->first);
    if (!group || !group->has_others)
        return;
    struct traits traits = traits_of(namesakes, profile, function);
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, function->bare_name);
    add_qualifiers(namesakes, group, &traits, &name);
    function->name = string_pool_intern(profile->strings, buffer_text(&name));
    if (is_one_method(namesakes, group, &traits)) {
        function->signature = string_pool_intern(profile->strings, group->first.signature);
        function->variant = string_pool_intern(profile->strings, group->first.variant);
    }
    set_origin(namesakes, group, &traits, profile, function);
}

void namesakes_name(struct namesakes *namesakes, struct profile *profile, function_id first)
{
    for (size_t id = first; id < profile->functions.count; id++)
        namesakes_meet(namesakes, profile, &profile->functions.items[id]);
    for (size_t id = first; id < profile->functions.count; id++)
        name_function(namesakes, profile, &profile->functions.items[id]);
}

void namesakes_forget_names(struct namesakes *namesakes)
{
    vector_for_each (group, &namesakes->groups)
        group->plain_home = 0;
}

void namesakes_rename(struct namesakes *namesakes, struct profile *profile)
{
    for (size_t id = 1; namesakes->answers.count && id < profile->functions.count; id++)
        name_function(namesakes, profile, &profile->functions.items[id]);
}

char *first_of_shared_names(const char *name)
{
    const char *others = strstr(name, SHARED_CODE_MARK);
    return others ? format_string("%.*s", (int)(others - name), name) : NULL;
}

void add_unique_name(struct buffer *text, const struct function *function)
{
    buffer_add_string(text, function->name);
    if (*function->origin)
        buffer_printf(text, "%s%s)", code_is_interpreted(function->kind) ? " (" : ORIGIN_MARK,
                      function->origin);
}

size_t length_without_origin(const char *name, const char *path)
{
    size_t length = strlen(name);
    const char *ending = path + strlen(path);
    while (ends_with(name, ")") && ending > path) {
        ending = longer_ending(path, ending);
        size_t size = strlen(ending) + strlen(")");
        if (size > length || memcmp(name + length - size, ending, size - 1) != 0)
            break;
        static const char *const marks[] = {ORIGIN_MARK, " ("};
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (size + strlen(marks[i]) < length &&
                starts_with(name + length - size - strlen(marks[i]), marks[i]))
                return length - size - strlen(marks[i]);
    }
    return length;
}
